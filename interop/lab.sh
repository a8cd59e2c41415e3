# shellcheck shell=bash
# What the suites share: HBase's jars, Python's packages, and servers on free loopback ports.
# A suite sources this first. Whatever it starts through `launch` ends with the suite.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools=${INTEROP_TOOLS:-$PWD/target/interop}
work=$(mktemp -d)
declare -A pids
trap 'kill -9 "${pids[@]}" 2> /dev/null || true; rm -rf "$work"' EXIT

# fetch_jars POM [-DNAME=VALUE...]: prints the class path of the jars that it names.
fetch_jars() {
  local folder
  folder=$tools/jars-$({ cat "$1"; printf %s "${@:2}"; } | cksum | cut -d' ' -f1)
  if [ ! -e "$folder/whole" ]; then
    mvn -q -B -f "$@" dependency:copy-dependencies -DoutputDirectory="$folder" >&2 || return
    touch "$folder/whole"
  fi
  echo "$folder/*"
}

# use_python [FILE]: puts a Python with interop/requirements.txt, or those of FILE, first on the path.
# shellcheck disable=SC2120
use_python() {
  local folder requirements=${1:-interop/requirements.txt}
  folder=$tools/python-$(cksum < "$requirements" | cut -d' ' -f1)
  if [ ! -e "$folder/whole" ]; then
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"
    touch "$folder/whole"
  fi
  export PATH=$folder/bin:$PATH PYTHONDONTWRITEBYTECODE=1
}

# use_java SOURCE...: compiles the sources. "${jvm[@]}" then runs them, or any class of HBase.
# CLASS_PATH names other jars than those of interop/pom.xml.
use_java() {
  local jars package
  jars=${CLASS_PATH:-$(fetch_jars interop/pom.xml)}
  # HBase's jars name annotations and other jars that they do not ship.
  [ $# = 0 ] || javac -proc:none -Xlint:all,-classfile,-path -Werror -d "$work" -cp "$jars" "$@"
  jvm=(java -cp "$work:$jars" --add-exports java.base/jdk.internal.misc=ALL-UNNAMED)
  for package in java.lang java.lang.reflect java.nio java.util sun.nio.ch; do
    jvm+=(--add-opens "java.base/$package=ALL-UNNAMED")
  done
  cat > "$work/log4j.properties" <<LOG
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.Target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
log4j.logger.org.apache.hadoop.hbase.master.HMaster=INFO
log4j.logger.org.apache.hadoop.hbase.regionserver.HRegionServer=INFO
LOG
}

# use_node FOLDER: lets Node.js require the packages of that folder's lock file.
use_node() {
  local folder
  folder=$tools/node-$(cksum < "$1/package-lock.json" | cut -d' ' -f1)
  if [ ! -e "$folder/whole" ]; then
    mkdir -p "$folder"
    cp "$1"/package{,-lock}.json "$folder"
    npm ci --prefix "$folder" --loglevel error --ignore-scripts --no-audit --no-fund >&2
    touch "$folder/whole"
  fi
  export NODE_PATH=$folder/node_modules
}

# use_rowhouse: sets $rowhouse to the binary that ROWHOUSE names, or else builds one.
use_rowhouse() {
  [ -n "${ROWHOUSE:-}" ] || cargo build --quiet --locked --bin rowhouse
  rowhouse=${ROWHOUSE:-$PWD/target/debug/rowhouse}
}

# configure NAME=VALUE...: writes the hbase-site.xml that Java reads from now on.
configure() {
  local setting
  for setting in hbase.zookeeper.quorum=127.0.0.1 {hbase,hadoop}.tmp.dir="$work/tmp" "$@"; do
    echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
  done | { echo '<configuration>'; cat; echo '</configuration>'; } > "$work/hbase-site.xml"
}

# step TITLE COMMAND...: the command's standard error is shown only if it fails.
step() {
  echo "== $1 (at ${SECONDS} s)"
  timeout 600 "${@:2}" 2> "$work/step.log" || { tail -n 60 "$work/step.log"; exit 1; }
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# launch NAME COMMAND...: starts it in the background, with its output in $work/NAME.log.
launch() {
  "${@:2}" > "$work/$1.log" 2>&1 < /dev/null &
  pids[$1]=$!
}

# await NAME COMMAND...: waits until the command succeeds, as long as NAME lives.
await() {
  for _ in $(seq 1800); do
    "${@:2}" 2> /dev/null && return
    kill -0 "${pids[$1]}" || break
    sleep 0.1
  done
  tail -n 40 "$work/$1.log"
  exit 1
}

# stop NAME [SIGNAL]: only after TERM, the default, does it have to exit with 0.
stop() {
  kill "-${2:-TERM}" "${pids[$1]}"
  wait "${pids[$1]}" 2> /dev/null || [ "${2:-TERM}" != TERM ]
  unset "pids[$1]"
}

# address_of PROTOCOL: where the server of start_rowhouse speaks it.
address_of() {
  sed -n "s/^$1 //p" "$work/rowhouse.log"
}

# start_rowhouse FLAG...: serves $work/db or else $SERVED, sets $zookeeper, and points Java at it.
start_rowhouse() {
  use_rowhouse
  launch rowhouse "$rowhouse" serve --db "${SERVED:-$work/db}" --free-ports "$@"
  await rowhouse grep -q '^ready' "$work/rowhouse.log"
  zookeeper=$(address_of zookeeper)
  configure "hbase.zookeeper.property.clientPort=${zookeeper#*:}"
}

# start_hbase NAME=VALUE...: Apache HBase in one JVM. Sets $zookeeper, and points Java at it.
start_hbase() {
  zookeeper=127.0.0.1:$(free_port)
  configure "hbase.zookeeper.property.clientPort=${zookeeper#*:}" \
    "hbase.master.port=$(free_port)" "hbase.regionserver.port=$(free_port)" \
    hbase.zookeeper.property.clientPortAddress=127.0.0.1 \
    hbase.{master,regionserver}.ipc.address=127.0.0.1 hbase.{master,regionserver}.info.port=-1 \
    hbase.{master,unsafe.regionserver}.hostname=localhost \
    "hbase.rootdir=file://$work/hbase" hbase.unsafe.stream.capability.enforce=false "$@"
  launch hbase "${jvm[@]}" "-Xmx${HBASE_HEAP:-2g}" org.apache.hadoop.hbase.master.HMaster start
  await hbase grep -q 'completed initialization' "$work/hbase.log"
}

# start_second_server [-DNAME=VALUE...]: one more region server for the HBase of start_hbase. Sets $second_server.
# shellcheck disable=SC2120
start_second_server() {
  second_server=localhost:$(free_port)
  launch second "${jvm[@]}" "-Xmx${HBASE_HEAP:-1g}" "-XX:TieredStopAtLevel=${JIT_LEVEL:-1}" org.apache.hadoop.hbase.regionserver.HRegionServer \
    -Dhbase.cluster.distributed=true "-Dhbase.regionserver.port=${second_server#*:}" "$@" start
  await second grep -q 'Serving as' "$work/second.log"
}

# start_postgres [FLAG...]: PostgreSQL, on a Unix socket. Exports POSTGRES, which says how to connect
# unless the flags name another port.
# shellcheck disable=SC2120
start_postgres() {
  local folder
  # Debian keeps the server's programs off the path.
  for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
  mkdir "$work/postgres"
  local as_owner=(env -C "$work/postgres")
  # PostgreSQL does not run as root.
  if [ "$EUID" = 0 ]; then
    chmod o+x "$work"
    chown nobody "$work/postgres"
    as_owner+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
  fi
  "${as_owner[@]}" initdb --no-sync --auth trust --username postgres --locale C --encoding UTF8 data > /dev/null
  launch postgres "${as_owner[@]}" postgres -D data -F -k "$work/postgres" -p 5432 -c listen_addresses= "$@"
  await postgres grep -q 'ready to accept connections' "$work/postgres.log"
  export POSTGRES="host=$work/postgres port=5432 user=postgres dbname=postgres"
}

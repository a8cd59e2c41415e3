//! Writes a design out for other programs: as Java or Python source.
//!
//! A source file is a fixed runtime, which has a function for each kind of term and codec, and then
//! the design spelled as calls of those functions. Both runtimes use the same names, so one walk
//! over the design serves both. Each has a second half, the client, which reads and writes whole
//! records through happybase or HBase's Java client.

mod calls;
mod syntax;
#[cfg(test)]
mod tests;
mod views;

use calls::Calls;
use syntax::Syntax;

use crate::error::Problem;
use crate::{Design, DesignError, DesignExt};

type Result<T> = std::result::Result<T, DesignError>;

const JAVA_RUNTIME: &str = include_str!("runtime/Keys.java");
const PYTHON_RUNTIME: &str = include_str!("runtime/keys.py");
/// Its imports, an empty line, and members for the class of the runtime.
const JAVA_CLIENT: &str = include_str!("runtime/Client.java");
const PYTHON_CLIENT: &str = include_str!("runtime/client.py");

/// The line of the Java runtime that the design replaces.
const JAVA_PLACEHOLDER: &str = "  // The design goes here.\n";
/// The same in the client.
const JAVA_CLIENT_PLACEHOLDER: &str = "    // The views go here.\n";

/// A module for Python 3.10 or later that builds and reads the design's keys and cells, and has a
/// client for a happybase connection.
pub fn python(design: &Design) -> Result<String> {
    let calls = Calls { design, syntax: Syntax::Python };
    let mut source = format!("{PYTHON_RUNTIME}\n\n{PYTHON_CLIENT}\n\n");
    source += &format!("FIELDS = {}\n", calls.fields()?.render(0));
    source += &format!("DESIGN = {}\n", calls.design().render(0));
    source += &format!("TABLE = {}\n", calls.order(design.main())?.render(0));
    source += &format!("COPIES = {}\n", calls.copies()?.render(0));
    source += &format!("SOURCE = {}\n", calls.source().render(0));
    let lists = calls.closed_lists().render(0);
    source += &format!("CLOSED_LISTS: list[tuple[Field, Sequence[bytes]]] = {lists}\n");
    source += &format!("VIEWS = {}\n", calls.views().render(0));
    Ok(source)
}

/// The keys and cells as a class for Java 8 or later. `class` may have a package in front.
pub fn java(design: &Design, class: &str) -> Result<String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if !class.split('.').all(is_name) {
        let help = "use ASCII letters and digits, as in com.example.CallsKeys";
        return Err(refusal(format!("{class:?} is no name for a Java class"), help));
    }
    let (package, class) = match class.rsplit_once('.') {
        Some((package, class)) => (format!("package {package};\n\n"), class),
        None => (String::new(), class),
    };
    let calls = Calls { design, syntax: Syntax::Java };
    let constants = [
        ("The fields, in the order declared.", "List<Field> FIELDS", calls.fields()?),
        ("What the table and its copies share.", "Design DESIGN", calls.design()),
        ("The records under the design's own key.", "KeyOrder TABLE", calls.order(design.main())?),
        ("The copies, by name.", "Map<String, KeyOrder> COPIES", calls.copies()?),
    ];
    let constants = constants.map(|(doc, name, value)| {
        format!("  /** {doc} */\n  public static final {name} = {};\n", value.render(2))
    });
    let runtime = JAVA_RUNTIME.replace("class Keys", &format!("class {class}"));
    let runtime = runtime.replace("private Keys()", &format!("private {class}()"));
    Ok(package + &runtime.replace(JAVA_PLACEHOLDER, &constants.join("\n")))
}

/// The same class with a client in it, which needs the jars of HBase 2.
pub fn java_client(design: &Design, class: &str) -> Result<String> {
    let calls = Calls { design, syntax: Syntax::Java };
    let constants = [
        ("List<String> SOURCE", calls.source()),
        ("List<ClosedList> CLOSED_LISTS", calls.closed_lists()),
        ("List<View> VIEWS", calls.views()),
    ];
    let constants = constants
        .map(|(name, value)| format!("    private static final {name} = {};\n", value.render(4)));
    let (imports, members) = JAVA_CLIENT.split_once("\n\n").expect("imports come first");
    let members = members.replace(JAVA_CLIENT_PLACEHOLDER, &constants.concat());
    let core = java(design, class)?;
    let (head, body) = core.split_once("\n/**").expect("the class has a comment");
    let body = body.strip_suffix("}\n").expect("the class ends the file");
    Ok(format!("{head}{imports}\n\n/**{body}\n{members}}}\n"))
}

/// A name for the design's Java class, such as `CallRecordsKeys` for the table `call_records`.
pub fn java_class(design: &Design) -> String {
    let words = design.table().qualifier().split(|c: char| !c.is_ascii_alphanumeric());
    let capitalised = words.filter_map(|word| word.split_at_checked(1));
    let name: String = capitalised.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect();
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "Table" };
    format!("{lead}{name}Keys")
}

fn refusal(message: String, help: &str) -> DesignError {
    Problem::new(message).help(help).located("")
}

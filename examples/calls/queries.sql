-- One caller's day, newest first.
SELECT time, callee, duration FROM calls
WHERE caller = '13800000007' AND day(time) = '2018-06-12' ORDER BY time DESC;

-- The last five calls to a number, from the copy.
SELECT time, caller FROM calls WHERE callee = '13900000042' ORDER BY time DESC LIMIT 5;

-- A number of which only the end is known.
SELECT callee, count(*) FROM calls WHERE callee LIKE '%0042' GROUP BY callee;

//! Writes a design out for other programs: as Java or Python source.
//!
//! A source file is a fixed runtime, which has a function for each kind of term and codec, and then
//! the design spelled as calls of those functions. Both runtimes use the same names, so one walk
//! over the design serves both.

mod calls;
mod syntax;
#[cfg(test)]
mod tests;

use calls::Calls;
use syntax::Syntax;

use crate::error::Problem;
use crate::{Design, DesignError, DesignExt};

type Result<T> = std::result::Result<T, DesignError>;

const JAVA_RUNTIME: &str = include_str!("runtime/Keys.java");
const PYTHON_RUNTIME: &str = include_str!("runtime/keys.py");

/// The line of the Java runtime that the design replaces.
const JAVA_PLACEHOLDER: &str = "  // The design goes here.\n";

/// A module for Python 3.10 or later that builds and reads the design's keys and cells.
pub fn python(design: &Design) -> Result<String> {
    let calls = Calls { design, syntax: Syntax::Python };
    let mut source = format!("{PYTHON_RUNTIME}\n\nFIELDS = {}\n", calls.fields()?.render(0));
    source += &format!("DESIGN = {}\n", calls.design().render(0));
    source += &format!("TABLE = {}\n", calls.order(design.main())?.render(0));
    source += &format!("COPIES = {}\n", calls.copies()?.render(0));
    Ok(source)
}

/// The same as a class for Java 8 or later. `class` may have a package in front.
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

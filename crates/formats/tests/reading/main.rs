//! Files as people save them, read through the public interface.

mod containers;
mod delimited;
mod encodings;
mod json;
mod survey;

use rowhouse_formats::{Error, Input, InputExt, Options, OptionsExt};

/// The header and the records, with `|` between fields and `!` before a malformed record.
fn dump(input: &Input) -> Result<Vec<String>, Error> {
    let reader = input.reader();
    let mut lines = Vec::new();
    while let Some(batch) = reader.next_batch()? {
        batch.for_each(|record| {
            lines.push(match record {
                Ok(record) => record.iter().collect::<Vec<_>>().join("|"),
                Err(malformed) => format!("!{malformed}"),
            });
            Ok::<_, Error>(())
        })?;
    }
    let parts = reader.parts();
    let names: Vec<_> = parts[0].columns().iter().map(|column| column.name.as_str()).collect();
    lines.insert(0, names.join("|"));
    Ok(lines)
}

fn input(bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_bytes("f", bytes, Options::default())
}

fn expecting(names: &[&str], bytes: impl Into<Vec<u8>>) -> Input {
    let mut input = input(bytes);
    *input.options_mut().expected() = names.iter().map(|&name| name.to_owned()).collect();
    input
}

fn read(bytes: impl Into<Vec<u8>>) -> Vec<String> {
    dump(&input(bytes)).unwrap()
}

fn refusal(bytes: impl Into<Vec<u8>>) -> String {
    dump(&input(bytes)).unwrap_err().to_string()
}

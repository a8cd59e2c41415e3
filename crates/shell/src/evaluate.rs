//! Works out expressions.

use rowhouse_model::Bytes;
use rowhouse_types::nearest;

use crate::arguments::unescaped;
use crate::commands;
use crate::error::{Result, Stop};
use crate::ruby::{Expression, is_constant};
use crate::shell::Shell;
use crate::value::Value;

/// The most that `*` makes, or a variable holds. Through variables a value could grow with each line.
const MAX_VALUE_BYTES: usize = 64 << 20;
const MAX_VALUE_DEPTH: usize = 100;

impl Shell<'_> {
    pub(crate) fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        Ok(match expression {
            Expression::Literal(value) => value.clone(),
            Expression::Joined(parts) => {
                let parts: Vec<_> = self.evaluate_all(parts)?.iter().map(Value::to_bytes).collect();
                Value::Text(parts.concat().into())
            }
            Expression::List(items) => Value::List(self.evaluate_all(items)?),
            Expression::Hash(pairs) => {
                let pair = |(key, value): &(_, _)| Ok((self.key(key)?, self.evaluate(value)?));
                Value::Hash(pairs.iter().map(pair).collect::<Result<_>>()?)
            }
            Expression::Name(name) => match self.variables.get(name) {
                Some(value) => value.clone(),
                None if is_constant(name) => {
                    return Err(
                        format!("{name} is not defined. If it is text, write '{name}'").into()
                    );
                }
                None => self.call(name, Vec::new())?,
            },
            Expression::Assign(name, value) => {
                let value = self.evaluate(value)?;
                if !value.fits(MAX_VALUE_DEPTH, &mut { MAX_VALUE_BYTES }) {
                    let mib = MAX_VALUE_BYTES >> 20;
                    return Err(Stop::Failed(format!(
                        "`{name}` would nest too deep or be too large: a variable holds {MAX_VALUE_DEPTH} levels and {mib} MiB"
                    )));
                }
                self.variables.insert(name.clone(), value.clone());
                value
            }
            Expression::Call(None, name, arguments) => match (name.as_str(), &arguments[..]) {
                ("import", [Expression::Name(class)]) if class == "Bytes" => Value::Nil,
                ("include", [Expression::Name(module)]) if module == "Java" => Value::Nil,
                ("include", _) => return Err(Stop::ruby("`include`")),
                ("import", _) => return Err(Stop::ruby("Importing a Java class")),
                // What they want is a name, which may come without its quotes.
                ("help", [Expression::Name(topic)]) => self.call(name, vec![Value::text(topic)])?,
                _ => {
                    self.evaluate_all(arguments).and_then(|arguments| self.call(name, arguments))?
                }
            },
            Expression::Call(Some(receiver), method, arguments) => {
                let mut arguments = self.evaluate_all(arguments)?;
                match &**receiver {
                    Expression::Name(class)
                        if is_constant(class) && !self.variables.contains_key(class) =>
                    {
                        of_class(class, method, &arguments)?
                    }
                    receiver => match self.evaluate(receiver)? {
                        Value::Table(table) if method == "name" => Value::text(table),
                        Value::Table(_) if method == "help" => self.call(method, arguments)?,
                        table @ Value::Table(_) => {
                            arguments.insert(0, table);
                            self.call(method, arguments)?
                        }
                        receiver => of_value(&receiver, method, &arguments)?,
                    },
                }
            }
        })
    }

    fn evaluate_all(&mut self, expressions: &[Expression]) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression)).collect()
    }

    /// As a key, a constant is its own name. The command then says whether it knows it.
    fn key(&mut self, key: &Expression) -> Result<String> {
        Ok(match key {
            Expression::Name(name) if is_constant(name) && !self.variables.contains_key(name) => {
                if name == "ENDROW" { "STOPROW" } else { name }.to_owned()
            }
            key => String::from_utf8_lossy(&self.evaluate(key)?.to_bytes()).into_owned(),
        })
    }

    fn call(&mut self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        if let Some(command) = commands::find(name) {
            return self.run_command(command, arguments);
        }
        if commands::UNSUPPORTED.split(' ').any(|start| name.starts_with(start)) {
            return Err(Stop::Failed(format!(
                "Rowhouse has no replication or quotas. Leave out `{name}`, or for a cluster \
                 run it in HBase's own shell"
            )));
        }
        if commands::LACKING.split(' ').any(|start| name.starts_with(start)) {
            return Err(Stop::Failed(format!(
                "This shell lacks `{name}`. HBase's own has it, and works against `rowhouse serve`"
            )));
        }
        let known = commands::all()
            .map(|command| command.name)
            .chain(self.variables.keys().map(String::as_str));
        let hint =
            nearest(name, known).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
        Err(Stop::Failed(format!(
            "There is no command or variable `{name}` here.{hint} `help` lists the commands. HBase's \
             own shell has more, and works against `rowhouse serve`"
        )))
    }
}

fn of_class(class: &str, method: &str, arguments: &[Value]) -> Result<Value> {
    Ok(Value::Text(match (class, method, arguments) {
        ("Bytes", "toBytes", [Value::Integer(number)]) => number.to_be_bytes().to_vec().into(),
        ("Bytes", "toBytes", [Value::Float(number)]) => number.to_be_bytes().to_vec().into(),
        ("Bytes", "toBytes", [Value::Bool(truth)]) => vec![if *truth { 0xff } else { 0 }].into(),
        ("Bytes", "toBytes", [Value::Text(text)]) => text.clone(),
        ("Bytes", "toBytesBinary", [Value::Text(text)]) => unescaped(text),
        ("ENV", "[]", [Value::Text(name)]) => {
            match std::env::var_os(&*String::from_utf8_lossy(name)) {
                Some(value) => value.into_encoded_bytes().into(),
                None => return Ok(Value::Nil),
            }
        }
        _ => return Err(Stop::ruby(format_args!("`{class}.{method}`"))),
    }))
}

fn of_value(receiver: &Value, method: &str, arguments: &[Value]) -> Result<Value> {
    use Value::{Float, Integer, List, Text};
    let overflow = || Stop::Failed(format!("`{method}` gives no 64-bit number here"));
    let checked = |number: Option<i64>| number.map(Integer).ok_or_else(overflow);
    let floor =
        |a: i64, b: i64| Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    Ok(match (receiver, method, arguments) {
        (_, "to_s" | "to_java_bytes", []) => Text(receiver.to_bytes()),
        (Integer(a), "-@", []) => checked(a.checked_neg())?,
        (Float(a), "-@", []) => Float(-a),
        (Integer(a), "+", [Integer(b)]) => checked(a.checked_add(*b))?,
        (Integer(a), "-", [Integer(b)]) => checked(a.checked_sub(*b))?,
        (Integer(a), "*", [Integer(b)]) => checked(a.checked_mul(*b))?,
        (Integer(a), "/", [Integer(b)]) => checked(floor(*a, *b))?,
        (Integer(a), "%", [Integer(b)]) => {
            checked(floor(*a, *b).map(|times| a.wrapping_sub(times.wrapping_mul(*b))))?
        }
        (Text(text), "to_i", []) => checked(String::from_utf8_lossy(text).trim().parse().ok())?,
        (Text(a), "+", [Text(b)]) => Text([a.clone(), b.clone()].concat().into()),
        (Text(text), "*", [Integer(times @ 0..)])
            if text.len().saturating_mul(*times as usize) <= MAX_VALUE_BYTES =>
        {
            Text(Bytes::from(text.repeat(*times as usize)))
        }
        (List(items), "size" | "length", []) => Integer(items.len() as i64),
        (List(items), "[]", [Integer(index)]) => {
            let index = if *index < 0 { index + items.len() as i64 } else { *index };
            items.get(index as usize).cloned().unwrap_or_default()
        }
        _ => return Err(Stop::ruby(format_args!("`{method}` of {receiver}"))),
    })
}

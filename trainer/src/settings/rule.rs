//! What a setting's value may be, and how it is read.

use std::fmt;

use toml::Value;

const MAX_LAYERS: usize = 8;
const WIDTH: Rule = Rule::Count(1, 4096);

#[derive(Clone, Copy)]
pub enum Rule {
    Flag,
    /// From one whole number to another.
    Count(i64, i64),
    Real(f64, f64),
    /// Above zero, up to this.
    Positive(f64),
    Word(&'static [&'static str]),
    Widths,
    /// One of the runtime's schedules, from zero to this.
    Schedule(f32),
    /// A list of `KEY=VALUE`.
    Assignments,
}

impl Rule {
    /// The value in its one stored form, if it is allowed. Text, as `--set` gives, stands for any type.
    pub fn read(self, value: &Value) -> Option<Value> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| unquoted(text).into());
        let digits = text.replace('_', "");
        let number = digits.parse::<f64>().ok();
        match self {
            Self::Flag => text.to_lowercase().parse().ok().map(Value::Boolean),
            Self::Count(low, high) => {
                let whole = number.filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
                let count = digits.parse().ok().or(whole.map(|number| number as i64));
                count.filter(|count| (low..=high).contains(count)).map(Value::Integer)
            }
            Self::Real(low, high) => {
                number.filter(|number| (low..=high).contains(number)).map(Value::Float)
            }
            // The learners compute in `f32`, where a tinier number would be zero.
            Self::Positive(high) => Self::Real(1e-30, high).read(value),
            Self::Word(words) => {
                let word = text.to_lowercase().replace('_', "-");
                words.contains(&word.as_str()).then_some(Value::String(word))
            }
            Self::Widths => {
                let widths = items(value, &text)
                    .iter()
                    .map(|item| WIDTH.read(item))
                    .collect::<Option<Vec<_>>>();
                widths.filter(|widths| widths.len() <= MAX_LAYERS).map(Value::Array)
            }
            Self::Schedule(high) => {
                let schedule = text.to_lowercase().parse::<haltere_learn::Schedule>().ok();
                schedule
                    .filter(|schedule| schedule.stays_below(high))
                    .map(|schedule| schedule.to_string().into())
            }
            Self::Assignments => {
                let items = items(value, &text).into_iter();
                items
                    .map(|item| item.as_str().map(|text| unquoted(text).into()))
                    .collect::<Option<_>>()
                    .map(Value::Array)
            }
        }
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// The items of a TOML array, or of text such as `64,64` or `[64, 64]`.
fn items(value: &Value, text: &str) -> Vec<Value> {
    let parts = text.trim_matches(['[', ']']).split_terminator(',').map(Value::from);
    value.as_array().cloned().unwrap_or_else(|| parts.collect())
}

/// Completes the sentence "it must be ...".
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Flag => write!(f, "true or false"),
            Self::Count(low, high) => write!(f, "a whole number from {low} to {high}"),
            Self::Real(_, f64::INFINITY) => write!(f, "a number, such as -200 or 0.5"),
            Self::Real(low, high) => write!(f, "a number from {low} to {high}, such as 0.5"),
            Self::Positive(high) => {
                write!(f, "a number above 0 and at most {high}, such as 0.001 or 3e-4")
            }
            Self::Word(words) => write!(f, "one of {}", words.join(", ")),
            Self::Widths => {
                write!(f, "a list such as [64, 64], of at most {MAX_LAYERS} widths, each {WIDTH}")
            }
            Self::Schedule(high) => {
                write!(f, "a schedule from 0 to {high}: {}", haltere_learn::ParseScheduleError)
            }
            Self::Assignments => write!(f, "a list such as [\"length=1.4\"]"),
        }
    }
}

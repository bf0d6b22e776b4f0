//! One cell as a number, with a decimal point or a decimal comma.

use crate::Result;

/// Reads the numbers of one file, which must keep to one decimal mark.
pub struct Numbers {
    mark: Option<char>,
    /// Files with semicolons come from places where a comma is the decimal mark.
    expect_comma: bool,
}

impl Numbers {
    pub fn new(expect_comma: bool) -> Self {
        Self { mark: None, expect_comma }
    }

    pub fn parse(&mut self, cell: &[u8]) -> Result<f32> {
        let plain = str::from_utf8(cell).ok().and_then(|text| text.parse::<f32>().ok());
        match plain {
            Some(value) if value.is_finite() && self.mark == Some('.') => Ok(value),
            _ => self.parse_slowly(unquoted(String::from_utf8_lossy(cell).trim())),
        }
    }

    fn parse_slowly(&mut self, text: &str) -> Result<f32> {
        if text.is_empty() {
            return Err(refusal!("it is empty").with_hint("fill it in, or remove the row"));
        }
        let shown: String = text.chars().take(40).collect();
        let Some(value) = value_of(text) else {
            let error = refusal!("{shown:?} is not a number");
            return Err(error.with_hint("write plain numbers, as in -1234.5 or 1e-3"));
        };
        if !value.is_finite() {
            let error = refusal!("{shown} is not a finite number that fits an f32");
            return Err(error.with_hint("no action follows from it: correct or remove the row"));
        }
        if let Some(mark) = text.chars().find(|character| matches!(character, '.' | ',')) {
            let known = self.mark.is_some() || (mark == ',') == self.expect_comma;
            if self.mark.is_some_and(|ours| ours != mark) || (!known && may_be_grouped(text, mark))
            {
                let error = refusal!("the {mark:?} in {shown} may mark decimals or thousands");
                return Err(error.with_hint("save it with commas between columns, decimal points and no thousands separators"));
            }
            self.mark = Some(mark);
        }
        Ok(value)
    }
}

/// A number that was saved as text, as in `'1.5` or `="1.5"`, without the marks.
fn unquoted(text: &str) -> &str {
    let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let marks = [("=\"", "\""), ("\"", "\""), ("'", "'"), ("'", "")];
    marks.into_iter().find_map(|(open, close)| between(open, close)).map_or(text, str::trim)
}

/// Whether `text` reads like 1,234 or 12.345.
fn may_be_grouped(text: &str, mark: char) -> bool {
    text.trim_start_matches(['-', '+', '−']).split_once(mark).is_some_and(|(whole, rest)| {
        let group = rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit());
        group && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    })
}

fn value_of(text: &str) -> Option<f32> {
    match text.to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ if text.ends_with(',') => None,
        other => other.replace('−', "-").replace(',', ".").parse().ok(),
    }
}

/// Whether a cell is a number, or stands for a missing one.
pub fn looks_numeric(text: &str) -> bool {
    let missing = [
        "na", "n/a", "#n/a", "null", "none", "#div/0!", "#num!", "#value!", "#ref!", "#name?",
        "#null!",
    ];
    value_of(unquoted(text)).is_some() || missing.iter().any(|word| text.eq_ignore_ascii_case(word))
}

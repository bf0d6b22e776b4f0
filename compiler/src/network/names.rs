//! Reads the names of a graph's inputs and outputs.

use crate::Error;
use crate::onnx::Port;

/// The lowercase words and numbers of a name.
pub fn words(name: &str) -> Vec<String> {
    let (mut words, mut last) = (vec![String::new()], ' ');
    for letter in name.chars() {
        let starts_word = (letter.is_uppercase() && last.is_lowercase())
            || letter.is_ascii_digit() != last.is_ascii_digit();
        if starts_word || !letter.is_alphanumeric() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
        last = letter;
    }
    words.retain(|word| !word.is_empty());
    words
}

pub fn mentions(name: &str, any_of: &[&str]) -> bool {
    words(name).iter().any(|word| any_of.contains(&word.as_str()))
}

/// Whether one of these says what the name stands for: `motor_action_out` is an action, and
/// `action_noise` is not.
pub fn ends_in(name: &str, any_of: &[&str]) -> bool {
    let says_nothing =
        |word: &str| matches!(word, "out" | "output" | "outputs") || word.parse::<u64>().is_ok();
    words(name)
        .iter()
        .rfind(|word| !says_nothing(word))
        .is_some_and(|word| any_of.contains(&&**word))
}

/// The place of the port with exactly this name.
pub fn find(ports: &[Port], role: &'static str, name: &str) -> Result<usize, Error> {
    ports.iter().position(|port| port.name == name).ok_or_else(|| Error::UnknownName {
        role,
        name: name.into(),
        known: ports.iter().map(|port| format!("{:?}", port.name)).collect(),
    })
}

//! Text that people write by hand: reading it, and showing it again.

use std::fs::File;
use std::io::{Error, ErrorKind, Read, Result};
use std::path::Path;

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark, as Windows saves it.
///
/// Fails with [`ErrorKind::InvalidData`] for any other encoding, and with
/// [`ErrorKind::FileTooLarge`] past `most_kib`, where it stops reading.
pub fn read_text(path: &Path, most_kib: usize) -> Result<String> {
    let (most, mut bytes) = (most_kib << 10, Vec::new());
    let decoded = encoding_rs_io::DecodeReaderBytes::new(File::open(path)?);
    if decoded.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        let problem = format!("it is larger than the limit of {most_kib} KiB");
        return Err(Error::new(ErrorKind::FileTooLarge, problem));
    }
    String::from_utf8(bytes).map_err(|_| Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))
}

/// The way out of a TOML `error`, if its line has what only looks like a space, quote or minus sign.
pub fn lookalike_hint(text: &str, error: &toml::de::Error) -> Option<String> {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let odd = text.lines().nth(before.matches('\n').count())?.chars().find(|&letter| {
        !letter.is_ascii() && (letter.is_whitespace() || "\u{200b}“”„‘’−–".contains(letter))
    })?;
    Some(format!(
        "that line has the character {}, as text from a web page does; retype it with plain spaces, quotes and minus signs",
        odd.escape_unicode()
    ))
}

/// `text` with whatever could command a terminal written out. Lines and tabs stay, and so does the
/// meaning of JSON.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (letter.is_control() && !matches!(letter, '\n' | '\t')) {
            shown += &format!("\\u{:04x}", u32::from(letter));
        } else {
            shown.push(letter);
        }
    }
    shown
}

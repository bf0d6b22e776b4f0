//! Writing CSV, so that text stays text and numbers keep their bits.

use std::io::{self, Write};

/// Writes a header. A name that a spreadsheet would take for a formula gets an apostrophe.
pub fn write_header(
    out: &mut impl Write,
    names: impl IntoIterator<Item: AsRef<str>>,
) -> io::Result<()> {
    let as_text = |name: &str| {
        let formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
        format!("{}{}", if formula { "'" } else { "" }, haltere_compiler::printable(name))
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(names.into_iter().map(|name| as_text(name.as_ref())))?;
    writer.flush()?;
    out.write_all(writer.get_ref())
}

/// Writes a row, with the fewest digits that give back each value's bits. That includes
/// the sign of a zero, so equal text from two devices means equal bits.
pub fn write_row(out: &mut impl Write, values: &[f32]) -> io::Result<()> {
    for (index, value) in values.iter().enumerate() {
        write!(out, "{}{value}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_numbers_keep_their_bits() {
        let mut out = Vec::new();
        write_header(&mut out, ["=1+1", "a,b", "torque"]).unwrap();
        write_row(&mut out, &[-0.0, 0.1, 16_777_216.0]).unwrap();
        assert_eq!(str::from_utf8(&out), Ok("'=1+1,\"a,b\",torque\n-0,0.1,16777216\n"));
    }
}

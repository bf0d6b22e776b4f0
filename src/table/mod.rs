//! Rows of numbers in CSV: read as people save them, and written so that text stays text.

mod columns;
mod number;

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use columns::Columns;
use csv::ByteRecord;
use number::Numbers;

use crate::failure::{Hint, hinted};

/// In order of preference, where several read the file equally well.
const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];

/// The most rows of titles and headers above the first numbers.
const MAX_PREAMBLE_ROWS: usize = 100;

/// Streams the rows of a file, in constant memory.
pub struct Rows {
    source: String,
    records: Records,
    numbers: Numbers,
    columns: Columns,
    /// Whether `records` stands on a row that has not been returned.
    pending: bool,
    row: Vec<f32>,
    count: usize,
}

impl Rows {
    /// Opens `path`, or standard input for `-`. Each row will have one value for each of `names`.
    ///
    /// Columns are found by name if the header has these names, and by position otherwise.
    pub fn open(path: &Path, names: &[impl AsRef<str>]) -> Result<Self> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let source = path.display().to_string();
        let input: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(|| format!("cannot read {source}"))?)
        };
        let mut text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
        let mut sample = Vec::new();
        let sample_len = (1 << 16) + 256 * names.len() as u64;
        let read = text.by_ref().take(sample_len).read_to_end(&mut sample);
        read.with_context(|| format!("cannot read {source}"))?;
        if sample.contains(&0) {
            return Err(anyhow!("{source} is not text")).hint("save it as CSV, in UTF-8");
        }

        let terminator =
            if sample.contains(&b'\n') || !sample.contains(&b'\r') { b'\n' } else { b'\r' };
        let fit = |&separator: &u8| {
            Records::new(Cursor::new(sample.clone()), separator, terminator).fit()
        };
        let separator = SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(b',');
        let mut records = Records::new(Cursor::new(sample).chain(text), separator, terminator);

        let mut preamble = Vec::new();
        let pending = loop {
            if !records.advance()? {
                break false;
            }
            let cells = records.texts();
            if columns::is_data(&cells, &names) {
                break true;
            }
            preamble.push(cells);
            if preamble.len() > MAX_PREAMBLE_ROWS {
                bail!("{source} has no numbers in its first {MAX_PREAMBLE_ROWS} rows");
            }
        };
        let first = pending.then(|| records.texts());
        let columns = Columns::find(&preamble, first.as_deref(), &names).context(source.clone())?;
        let numbers = Numbers::new(separator == b';');
        Ok(Self { source, records, numbers, columns, pending, row: Vec::new(), count: 0 })
    }

    /// The next row. Every value is finite.
    pub fn next_row(&mut self) -> Result<Option<&[f32]>> {
        while std::mem::take(&mut self.pending) || self.records.advance()? {
            self.count += 1;
            match self.parse() {
                Ok(()) => return Ok(Some(&self.row)),
                Err(_) if self.columns.is_filler(&self.records.texts()) => self.count -= 1,
                Err(error) => {
                    let (source, row, line) = (&self.source, self.count, self.records.line());
                    return Err(error.context(format!("{source}, row {row} (line {line})")));
                }
            }
        }
        Ok(None)
    }

    fn parse(&mut self) -> Result<()> {
        let cells = &self.records.record;
        let (expected, found) = (self.columns.width, self.records.width);
        if found > expected || cells.len() < self.columns.least_width {
            let error = anyhow!("it has {found} columns, where {expected} are expected");
            return Err(hinted(error, "give one row a step, and one column for each observation"));
        }
        self.row.clear();
        for (position, name) in &self.columns.wanted {
            let value = self.numbers.parse(cells[*position].trim_ascii());
            self.row.push(value.with_context(|| format!("column {} ({name})", position + 1))?);
        }
        Ok(())
    }
}

/// All the rows of a file, end to end.
pub fn read_all(path: &Path, names: &[impl AsRef<str>]) -> Result<Vec<f32>> {
    let (mut rows, mut values) = (Rows::open(path, names)?, Vec::new());
    while let Some(row) = rows.next_row()? {
        values.extend(row);
    }
    Ok(values)
}

/// The rows of a file that are not blank.
struct Records {
    reader: csv::Reader<Box<dyn Read>>,
    separator: u8,
    terminator: u8,
    record: ByteRecord,
    /// The cells of `record`, without empty ones at its end.
    width: usize,
}

impl Records {
    fn new(text: impl Read + 'static, separator: u8, terminator: u8) -> Self {
        let text: Box<dyn Read> = Box::new(text.chain(Cursor::new([terminator])));
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .terminator(csv::Terminator::Any(terminator))
            .from_reader(text);
        Self { reader, separator, terminator, record: ByteRecord::new(), width: 0 }
    }

    fn advance(&mut self) -> Result<bool> {
        let filled = |cell: &&[u8]| !cell.trim_ascii().is_empty();
        while self.reader.read_byte_record(&mut self.record)? {
            if self.separator == b' ' {
                self.record = self.record.iter().filter(filled).collect();
            }
            self.width =
                self.record.iter().rposition(|cell| filled(&cell)).map_or(0, |last| last + 1);
            if self.width > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn line(&self) -> u64 {
        let position = self.reader.position();
        if self.terminator == b'\n' { position.line() - 1 } else { position.record() }
    }

    fn texts(&self) -> Vec<String> {
        let cells = self.record.iter().take(self.width);
        cells.map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()
    }

    /// How well this separator splits the text: into many numbers, and little else beside them.
    fn fit(mut self) -> isize {
        let mut score = 0;
        for _ in 0..2 * MAX_PREAMBLE_ROWS {
            if !self.advance().unwrap_or(false) {
                break;
            }
            let numbers = self.texts().iter().filter(|cell| number::looks_numeric(cell)).count();
            if numbers > 0 {
                score += (3 * numbers) as isize - self.width as isize;
            }
        }
        score
    }
}

/// Writes a header. A name that a spreadsheet would take for a formula gets an apostrophe.
pub fn write_header(
    out: &mut impl Write,
    names: impl IntoIterator<Item: AsRef<str>>,
) -> Result<()> {
    let as_text = |name: &str| {
        let formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
        format!("{}{name}", if formula { "'" } else { "" })
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(names.into_iter().map(|name| as_text(name.as_ref())))?;
    Ok(out.write_all(&writer.into_inner()?)?)
}

/// Writes a row, with the fewest digits that give back each value's bits.
pub fn write_row(out: &mut impl Write, values: &[f32]) -> io::Result<()> {
    for (index, value) in values.iter().enumerate() {
        write!(out, "{}{value}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out)
}

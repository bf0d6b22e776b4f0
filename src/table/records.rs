//! A file as rows of cells, whatever its encoding, separator and line ending.

use std::io::{Cursor, Read};

use anyhow::{Result, anyhow};
use csv::ByteRecord;

use super::head::{self, is_comment};
use super::number::looks_numeric;
use crate::failure::Hint;

/// In order of preference, where several read the file equally well.
const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];

/// A row that is not blank.
#[derive(Default)]
pub struct Record {
    cells: ByteRecord,
    /// Its cells, without empty ones at the end.
    pub width: usize,
    pub line: u64,
}

impl Record {
    /// Its cells, empty ones included.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn cell(&self, position: usize) -> &[u8] {
        self.cells[position].trim_ascii()
    }

    pub fn is_comment(&self) -> bool {
        is_comment(self.cell(0))
    }

    pub fn texts(&self) -> Vec<String> {
        let cells = self.cells.iter().take(self.width);
        cells.map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()
    }
}

pub struct Records {
    reader: csv::Reader<Box<dyn Read>>,
    separator: u8,
    terminator: u8,
}

/// A blank line that is put after the text. Only a quote that is never closed takes it into a cell.
fn end_mark(terminator: u8) -> [u8; 3] {
    [terminator, b'\x0c', terminator]
}

impl Records {
    /// Chooses the separator from the top of `input`, which should have about `width` columns.
    pub fn open(input: impl Read + 'static, width: usize) -> Result<Self> {
        let mut text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
        let mut sample = Vec::new();
        text.by_ref().take((1 << 16) + 256 * width as u64).read_to_end(&mut sample)?;
        if sample.contains(&0) {
            return Err(anyhow!("it is not text")).hint("save it as CSV, in UTF-8");
        }
        let terminator =
            if sample.contains(&b'\n') || !sample.contains(&b'\r') { b'\n' } else { b'\r' };
        let fit =
            |&separator: &u8| Self::new(Cursor::new(sample.clone()), separator, terminator).fit();
        let separator = SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(b',');
        Ok(Self::new(Cursor::new(sample).chain(text), separator, terminator))
    }

    fn new(text: impl Read + 'static, separator: u8, terminator: u8) -> Self {
        let text: Box<dyn Read> = Box::new(text.chain(Cursor::new(end_mark(terminator))));
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .terminator(csv::Terminator::Any(terminator))
            .from_reader(text);
        Self { reader, separator, terminator }
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// Reads the next row into `record`, and says whether there was one.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let filled = |cell: &&[u8]| !cell.trim_ascii().is_empty();
        while self.reader.read_byte_record(&mut record.cells)? {
            let position = self.reader.position();
            record.line =
                if self.terminator == b'\n' { position.line() - 1 } else { position.record() };
            let last = record.cells.iter().next_back().unwrap_or_default();
            if last.ends_with(&end_mark(self.terminator)) {
                let swallowed = last.iter().filter(|&&byte| byte == b'\n').count() as u64;
                let line = record.line + u64::from(self.terminator == b'\n') - swallowed;
                return Err(anyhow!("the quote that opens in line {line} is never closed"))
                    .hint("close it, or remove it");
            }
            if self.separator == b' ' {
                record.cells = record.cells.iter().filter(filled).collect();
            }
            record.width =
                record.cells.iter().rposition(|cell| filled(&cell)).map_or(0, |last| last + 1);
            if record.width > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How well this separator splits the text: into many numbers, and little else beside them.
    fn fit(self) -> isize {
        let score = |record: Record| {
            let numbers = record.texts().iter().filter(|cell| looks_numeric(cell)).count();
            if numbers > 0 { (3 * numbers) as isize - record.width as isize } else { 0 }
        };
        self.take(head::ROWS).map_while(Result::ok).map(score).sum()
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut record = Record::default();
        self.read(&mut record).map(|found| found.then_some(record)).transpose()
    }
}

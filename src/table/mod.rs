//! Rows of numbers in CSV, read as people save them.

mod columns;
mod head;
mod number;
mod records;
mod write;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use haltere_runtime::Image;

use self::columns::Columns;
use self::head::Head;
use self::number::Numbers;
use self::records::{Record, Records};
pub use self::write::{write_header, write_row};
use crate::failure::hinted;

/// Streams the observations in a file, in constant memory.
pub struct Rows {
    source: String,
    /// Rows of data that were read to find the columns, and have not been returned.
    ahead: std::vec::IntoIter<Record>,
    records: Records,
    record: Record,
    numbers: Numbers,
    columns: Columns,
    row: Vec<f32>,
    count: usize,
}

impl Rows {
    /// Opens `path`, or standard input for `-`. Each row will be one observation of `image`.
    ///
    /// Columns are found by name if the header has the image's names, and by position otherwise.
    pub fn open(path: &Path, image: &Image) -> Result<Self> {
        let names: Vec<_> = image.observations().map(|channel| channel.name).collect();
        let source = path.display().to_string();
        let input: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(|| format!("cannot read {source}"))?)
        };
        let rows = Self::new(input, &names, source.clone()).context(source)?;
        rows.columns.check_units(image.observations()).with_context(|| rows.source.clone())?;
        Ok(rows)
    }

    fn new(input: Box<dyn Read>, names: &[&str], source: String) -> Result<Self> {
        let mut records = Records::open(input, names.len())?;
        let mut ahead = records.by_ref().take(head::ROWS).collect::<Result<Vec<_>>>()?;
        let texts: Vec<_> = ahead.iter().map(Record::texts).collect();
        let head = Head::find(&texts, names)?;
        let columns = Columns::find(head.header, &texts[head.data_start..], names)?;
        for label in &ahead[head.labels] {
            note!("line {} has no numbers, so it is taken as part of the header", label.line);
        }
        Ok(Self {
            source,
            ahead: ahead.split_off(head.data_start).into_iter(),
            numbers: Numbers::new(records.separator() == b';'),
            records,
            record: Record::default(),
            columns,
            row: Vec::new(),
            count: 0,
        })
    }

    /// The next row. Every value is finite.
    pub fn next_row(&mut self) -> Result<Option<&[f32]>> {
        while self.advance()? {
            let is_comment = self.record.is_comment();
            match if is_comment { self.check_comment() } else { self.parse() } {
                Ok(()) if is_comment => {}
                Ok(()) => {
                    self.count += 1;
                    return Ok(Some(&self.row));
                }
                // As where several logs were joined.
                Err(_) if self.record.texts() == self.columns.header => {}
                Err(error) => {
                    let (source, row, line) = (&self.source, self.count + 1, self.record.line);
                    return Err(error.context(format!("{source}, row {row} (line {line})")));
                }
            }
        }
        Ok(None)
    }

    fn advance(&mut self) -> Result<bool> {
        let Some(record) = self.ahead.next() else {
            return self.records.read(&mut self.record).with_context(|| self.source.clone());
        };
        self.record = record;
        Ok(true)
    }

    /// Refuses to pass over a row that starts with `#` and may be more than a comment.
    fn check_comment(&mut self) -> Result<()> {
        if self.columns.are_moved_by(&self.record.texts()) {
            let error = anyhow!("it is a header with the columns in another order");
            return Err(hinted(error, "split the file there, or keep one order throughout"));
        }
        if self.parse().is_ok() {
            let error = anyhow!("it starts with #, and may be a comment or data");
            return Err(hinted(error, "remove the row, or the #"));
        }
        Ok(())
    }

    fn parse(&mut self) -> Result<()> {
        let (record, columns) = (&self.record, &self.columns);
        if record.width > columns.width || record.len() < columns.least_width {
            let (found, expected) = (record.width, columns.width);
            let error = anyhow!("it has {found} columns, where {expected} are expected");
            return Err(hinted(error, "give one row a step, and the same columns in every row"));
        }
        if let Some(gap) = columns.gaps.iter().find(|&&gap| !record.cell(gap).is_empty()) {
            let error = anyhow!("column {} has a value, but is empty in the first rows", gap + 1);
            return Err(hinted(error, "add a header that names the policy's observations"));
        }
        self.row.clear();
        for (position, name) in &columns.wanted {
            let value = self.numbers.parse(record.cell(*position));
            self.row.push(value.with_context(|| format!("column {} ({name})", position + 1))?);
        }
        Ok(())
    }
}

/// All the observations in a file, end to end.
pub fn read_all(path: &Path, image: &Image) -> Result<Vec<f32>> {
    let (mut rows, mut values) = (Rows::open(path, image)?, Vec::new());
    while let Some(row) = rows.next_row()? {
        values.extend(row);
    }
    Ok(values)
}

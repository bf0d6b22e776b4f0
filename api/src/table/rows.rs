//! The rows under a file's header.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use csv::ByteRecord;
use haltere_runtime::Image;

use super::columns::{self, Matching};
use super::head::{self, Head};
use super::number::Numbers;
use super::text::{Newlines, Tally};
use crate::{Context, Result};

/// A blank line that is put after the text. Only a quote that is never closed takes it into a cell.
const END_MARK: &[u8] = b"\n\x0c\n";
/// A row may leave off a last column of such a name. Short of any other, it may have lost a number.
const REMARKS: [&str; 5] = ["note", "comment", "remark", "label", "event"];

/// What comes next in a stream of observations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next<'a> {
    /// One step's. In a file, every value is finite.
    Row(&'a [f32]),
    /// A new episode starts.
    Reset,
    /// More may come only once the rows so far are answered.
    Pause,
    /// There is no more.
    End,
}

/// Streams the observations in a file, in constant memory.
pub struct Rows {
    source: String,
    reader: csv::Reader<Tally>,
    /// Whether its writer may be waiting for answers, as no regular file's does.
    is_live: bool,
    has_paused: bool,
    separator: u8,
    /// The lines above the reader's first.
    skipped: u64,
    /// Empty if there is none.
    header: Vec<String>,
    /// The column and name of each value of a row.
    wanted: Vec<(usize, String)>,
    width: usize,
    numbers: Numbers,
    record: ByteRecord,
    row: Vec<f32>,
    count: usize,
}

impl Rows {
    /// Opens `path`, or standard input for `-`. Each row will be one observation of `image`.
    pub fn open(path: &Path, image: &Image, matching: Matching) -> Result<Self> {
        let source = path.display().to_string();
        let input: Box<dyn Read + Send> = match path == "-" {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).context(|| format!("cannot read {source}"))?),
        };
        let rows = Self::new(input, source.clone(), image, matching).context(|| source)?;
        Ok(Self { is_live: path == "-" || !path.is_file(), ..rows })
    }

    fn new(
        input: Box<dyn Read + Send>,
        source: String,
        image: &Image,
        matching: Matching,
    ) -> Result<Self> {
        let names: Vec<_> = image.observations().map(|channel| channel.name).collect();
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
        let mut text = BufReader::new(Newlines(text, false));
        let Head { separator, headings, first, lines, rest } = Head::read(&mut text, &names)?;
        let header = headings.first().cloned().unwrap_or_default();
        let order = match columns::filled(&first) {
            _ if !header.is_empty() => {
                columns::order(&header, &names, image.names_stated(), matching)?
            }
            _ if names.len() > 2 && head::counts_up(&first) => {
                return Err(refusal!("its first row, 0, 1, 2 and so on, may be a header or data"))
                    .hint(format!("start it with the header {}", columns::listed(&names)));
            }
            filled if filled.len() == names.len() => filled,
            _ => (0..names.len()).collect(),
        };
        let mut channels =
            order.iter().zip(image.observations()).filter(|_| matching == Matching::ByName);
        channels.try_for_each(|(&at, channel)| columns::check_unit(&headings, at, &channel))?;

        let name = |at: usize, ours: &str| header.get(at).map_or(ours, String::as_str).into();
        let text: Box<dyn Read + Send> = Box::new(Cursor::new(rest).chain(text).chain(END_MARK));
        Ok(Self {
            reader: head::dialect(separator).from_reader(Tally::new(text)),
            is_live: false,
            has_paused: true,
            wanted: order.iter().zip(names).map(|(&at, ours)| (at, name(at, ours))).collect(),
            width: order.iter().map(|at| at + 1).fold(header.len(), usize::max),
            numbers: Numbers::new(separator == b';'),
            skipped: lines as u64,
            record: ByteRecord::new(),
            row: Vec::new(),
            count: 0,
            source,
            separator,
            header,
        })
    }

    /// Reads on.
    pub fn advance(&mut self) -> Result<Next<'_>> {
        loop {
            let is_drained = self.reader.position().byte() >= self.reader.get_ref().whole_lines;
            self.has_paused = self.is_live && is_drained && !self.has_paused;
            if self.has_paused {
                return Ok(Next::Pause);
            }
            if !self.reader.read_byte_record(&mut self.record).context(|| &self.source)? {
                return Ok(Next::End);
            }
            if head::is_reset(self.record.as_slice()) {
                return Ok(Next::Reset);
            }
            let Err(error) = self.take_record() else {
                if self.row.is_empty() {
                    continue;
                }
                self.count += 1;
                return Ok(Next::Row(&self.row));
            };
            let inner = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let is_ended = !self.record.as_slice().ends_with(END_MARK);
            let line = self.skipped + self.reader.position().line() - inner - u64::from(is_ended);
            return Err(error.context(format!(
                "{}, row {} (line {line})",
                self.source,
                self.count + 1
            )));
        }
    }

    /// Fills the row from the record, or leaves it empty if that is blank, a comment or the header.
    fn take_record(&mut self) -> Result<()> {
        self.row.clear();
        if self.record.as_slice().ends_with(END_MARK) {
            return Err(refusal!("a quote is never closed")).hint("close it, or remove it");
        }
        if self.separator == b' ' {
            self.record = self.record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        if self.record.as_slice().trim_ascii().is_empty() {
            return Ok(());
        }
        let start = self.record[0].trim_ascii_start();
        let is_comment = matches!(start.first(), Some(b'#' | b'`'))
            && head::is_comment(&String::from_utf8_lossy(start));
        let error = match self.parse() {
            Ok(()) if is_comment => {
                return Err(refusal!("it starts with #, and may be a comment or data"))
                    .hint("remove the row, or the #");
            }
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        self.row.clear();
        // A header may come again where several logs were joined.
        let cells = Vec::from_iter(self.record.iter().map(String::from_utf8_lossy));
        let names = Vec::from_iter(self.wanted.iter().map(|(_, name)| &**name));
        let again = head::as_header(&cells.join(&char::from(self.separator).to_string()), &names);
        match again.filter(|cells| cells.len() <= self.width) {
            Some(_) if self.header.is_empty() => {
                Err(refusal!("it is a header, below rows of numbers"))
                    .hint("remove the rows above it, or start the file with it")
            }
            Some(cells) if self.wanted.iter().any(|(at, name)| cells.get(*at) != Some(name)) => {
                Err(refusal!("it is a header with other units, or the columns in another order"))
                    .hint("split the file there, or keep one header throughout")
            }
            None if !is_comment => Err(error),
            _ => Ok(()),
        }
    }

    fn parse(&mut self) -> Result<()> {
        let is_filled = |cell: &[u8]| !cell.trim_ascii().is_empty();
        let (record, width) = (&self.record, self.width);
        let found = record.iter().rposition(is_filled).map_or(0, |last| last + 1);
        let is_remark =
            |name: &String| REMARKS.iter().any(|it| name.to_lowercase().starts_with(it));
        let lacks_remark =
            || record.len() + 1 == width && self.header.last().is_some_and(is_remark);
        if found > width || (record.len() < width && !lacks_remark()) {
            return Err(refusal!("it has {found} columns, where {width} are expected"))
                .hint("give one row a step, and the same columns in every row");
        }
        // With no header, only their being empty tells other columns from the wanted ones.
        if self.header.is_empty() && width > self.wanted.len() {
            let is_gap = |at: &usize| self.wanted.binary_search_by_key(at, |(at, _)| *at).is_err();
            if let Some(gap) = (0..width).filter(is_gap).find(|&at| is_filled(&record[at])) {
                return Err(refusal!(
                    "column {} has a value, but is empty in the first row",
                    gap + 1
                ))
                .hint("add a header that names the policy's observations");
            }
        }
        for (at, name) in &self.wanted {
            let value = self.numbers.parse(record.get(*at).unwrap_or_default().trim_ascii());
            self.row.push(value.context(|| format!("column {} ({name})", at + 1))?);
        }
        Ok(())
    }
}

//! The bytes under the CSV reader.

use std::io::{self, Read};

/// Text whose lines end in `\n`, whatever they ended in.
pub struct Newlines<R>(pub R, pub bool);

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, mut kept) = (self.0.read(buffer)?, 0);
        for at in 0..count {
            let byte = buffer[at];
            let follows_return = std::mem::replace(&mut self.1, byte == b'\r');
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(byte != b'\n' || !follows_return);
        }
        if count > 0 && kept == 0 { self.read(buffer) } else { Ok(kept) }
    }
}

/// Text that knows how much of it has been read, up to the end of the last line that is not empty.
pub struct Tally {
    text: Box<dyn Read + Send>,
    read: u64,
    pub whole_lines: u64,
    is_in_line: bool,
}

impl Tally {
    pub fn new(text: Box<dyn Read + Send>) -> Self {
        Self { text, read: 0, whole_lines: 0, is_in_line: false }
    }
}

impl Read for Tally {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        let is_in_line =
            |at: usize| at.checked_sub(1).map_or(self.is_in_line, |at| buffer[at] != b'\n');
        if let Some(end) = (0..count).rfind(|&at| buffer[at] == b'\n' && is_in_line(at)) {
            self.whole_lines = self.read + end as u64 + 1;
        }
        (self.is_in_line, self.read) = (is_in_line(count), self.read + count as u64);
        Ok(count)
    }
}

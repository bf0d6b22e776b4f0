//! A run's measurements, as CSV and as TensorBoard events.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use haltere_api::OutputFile;
use prost::Message;

use crate::progress::{Metric, Row};

pub const CSV: &str = "metrics.csv";
/// TensorBoard finds a log by the `tfevents` in its name.
pub const EVENTS: &str = "events.out.tfevents.haltere";

/// The fields that we use of TensorFlow's `Event` message.
#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

/// Both logs. A resumed run writes them anew, so it never repeats the rows after its checkpoint.
pub struct Logs {
    files: [File; 2],
    /// When training would have begun, had it never paused.
    epoch: f64,
    written: usize,
}

impl Logs {
    /// Logs that hold `rows`. Older ones stay as they are until these are whole.
    pub fn create(folder: &Path, rows: &[Row], train_seconds: f64) -> io::Result<Self> {
        let epoch =
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() - train_seconds;
        let names = ["steps", "train_seconds"].into_iter().chain(Metric::ALL.map(|it| it.1));
        let mut header = Vec::new();
        haltere_api::table::write_header(&mut header, names)?;
        let file_version = Some("brain.Event:2".into());
        let version = record(&Event { wall_time: epoch, step: 0, file_version, summary: None });

        let [csv, events] = encode(rows, epoch)?;
        let start = |name, parts: [Vec<u8>; 2]| {
            OutputFile::replace(&folder.join(name), &parts.concat())?;
            File::options().append(true).open(folder.join(name))
        };
        let files = [start(CSV, [header, csv])?, start(EVENTS, [version, events])?];
        Ok(Self { files, epoch, written: rows.len() })
    }

    /// Writes those of `rows` that are new.
    pub fn catch_up(&mut self, rows: &[Row]) -> io::Result<()> {
        let new = &rows[std::mem::replace(&mut self.written, rows.len())..];
        if new.is_empty() {
            return Ok(());
        }
        let mut parts = self.files.iter_mut().zip(encode(new, self.epoch)?);
        parts.try_for_each(|(file, bytes)| file.write_all(&bytes))
    }
}

/// `rows` as lines of CSV, and as events.
fn encode(rows: &[Row], epoch: f64) -> io::Result<[Vec<u8>; 2]> {
    let (mut csv, mut events) = (csv::Writer::from_writer(Vec::new()), Vec::new());
    for row in rows {
        let cells = Metric::ALL
            .map(|(metric, ..)| row.values.get(&metric).map(f32::to_string).unwrap_or_default());
        let position = [row.steps.to_string(), format!("{:.4}", row.train_seconds)];
        csv.write_record(position.iter().chain(&cells))?;

        let values = Metric::ALL.iter().filter_map(|(metric, name, _)| {
            Some(Scalar { tag: (*name).into(), value: Some(*row.values.get(metric)?) })
        });
        events.extend(record(&Event {
            wall_time: epoch + row.train_seconds,
            step: row.steps as i64,
            file_version: None,
            summary: Some(Summary { values: values.collect() }),
        }));
    }
    Ok([csv.into_inner().map_err(|error| error.into_error())?, events])
}

/// A TFRecord: the length and the data, each followed by its masked CRC-32C.
fn record(event: &Event) -> Vec<u8> {
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    let masked =
        |bytes: &[u8]| CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked(&length), &data, &masked(&data)].concat()
}

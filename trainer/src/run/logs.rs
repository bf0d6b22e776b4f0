//! A run's measurements, as CSV and as TensorBoard events.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use prost::Message;

use super::{Metric, Row};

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
    csv: csv::Writer<File>,
    events: File,
    /// When training would have begun, had it never paused.
    epoch: f64,
    written: usize,
}

impl Logs {
    /// Logs that hold `rows`. Older ones stay as they are until these are whole.
    pub fn create(folder: &Path, rows: &[Row], train_seconds: f64) -> io::Result<Self> {
        // Without `tfevents` in its name, which TensorBoard would pick up.
        let [csv, events] = [".metrics.partial", ".events.partial"].map(|name| folder.join(name));
        let logs = Self::write(&csv, &events, rows, train_seconds).inspect_err(|_| {
            _ = (fs::remove_file(&csv), fs::remove_file(&events));
        })?;
        fs::rename(csv, folder.join(CSV))?;
        fs::rename(events, folder.join(EVENTS))?;
        Ok(logs)
    }

    fn write(csv: &Path, events: &Path, rows: &[Row], train_seconds: f64) -> io::Result<Self> {
        let mut csv = csv::Writer::from_writer(File::create(csv)?);
        csv.write_record(
            ["steps", "train_seconds"].into_iter().chain(Metric::ALL.map(|(_, name, _)| name)),
        )?;
        let epoch =
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() - train_seconds;
        let mut logs = Self { csv, events: File::create(events)?, epoch, written: 0 };
        let file_version = Some("brain.Event:2".into());
        logs.event(&Event { wall_time: epoch, step: 0, file_version, summary: None })?;
        logs.catch_up(rows)?;
        logs.csv.get_ref().sync_data()?;
        Ok(logs)
    }

    /// Writes those of `rows` that are new.
    pub fn catch_up(&mut self, rows: &[Row]) -> io::Result<()> {
        for row in &rows[self.written..] {
            let cells = Metric::ALL.map(|(metric, ..)| {
                row.values.get(&metric).map(f32::to_string).unwrap_or_default()
            });
            let position = [row.steps.to_string(), format!("{:.4}", row.train_seconds)];
            self.csv.write_record(position.iter().chain(&cells))?;

            let values = Metric::ALL.iter().filter_map(|(metric, name, _)| {
                Some(Scalar { tag: (*name).into(), value: Some(*row.values.get(metric)?) })
            });
            self.event(&Event {
                wall_time: self.epoch + row.train_seconds,
                step: row.steps as i64,
                file_version: None,
                summary: Some(Summary { values: values.collect() }),
            })?;
        }
        self.written = rows.len();
        self.csv.flush()
    }

    /// A TFRecord: the length and the data, each followed by its masked CRC-32C.
    fn event(&mut self, event: &Event) -> io::Result<()> {
        static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
        let masked = |bytes: &[u8]| {
            CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
        };
        let data = event.encode_to_vec();
        let length = (data.len() as u64).to_le_bytes();
        self.events.write_all(&[&length[..], &masked(&length), &data, &masked(&data)].concat())
    }
}

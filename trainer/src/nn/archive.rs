//! The checkpoint format: a mark, a version, named entries in `postcard`, and a CRC-32.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tch::Tensor;

use super::{read, write};
use crate::Error;

const MARK: &[u8] = b"haltere checkpoint";
const VERSION: u8 = 1;
static CRC: crc::Crc<u32, crc::Table<16>> =
    crc::Crc::<u32, crc::Table<16>>::new(&crc::CRC_32_ISO_HDLC);

/// Named values on their way into or out of a checkpoint. One list of calls serves both ways, so
/// what is saved and what is restored cannot drift apart.
#[derive(Default)]
pub struct Archive {
    entries: BTreeMap<String, Vec<u8>>,
    restoring: bool,
}

impl Archive {
    /// An archive to restore from.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let fail = |why: &str| Error::Checkpoint(why.into());
        let (checked, crc) = bytes.split_last_chunk().ok_or_else(|| fail("it is empty"))?;
        let Some(&[version, ref body @ ..]) = checked.strip_prefix(MARK) else {
            return Err(fail("it is some other kind of file"));
        };
        if CRC.checksum(checked) != u32::from_le_bytes(*crc) {
            return Err(fail("it is cut short or damaged"));
        }
        if version > VERSION {
            return Err(fail("a newer haltere wrote it"));
        }
        let entries: BTreeMap<&str, &[u8]> =
            postcard::from_bytes(body).map_err(|error| fail(&error.to_string()))?;
        let entries = entries.into_iter().map(|(name, bytes)| (name.into(), bytes.into()));
        Ok(Self { entries: entries.collect(), restoring: true })
    }

    /// The bytes of a checkpoint file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_extend(&self.entries, [MARK, &[VERSION]].concat())
            .expect("a vector grows");
        bytes.extend(CRC.checksum(&bytes).to_le_bytes());
        bytes
    }

    /// Whether values come out of it, rather than go in.
    pub fn is_restoring(&self) -> bool {
        self.restoring
    }

    /// Saves or restores a value.
    pub fn value<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        value: &mut T,
    ) -> Result<(), Error> {
        if self.restoring {
            *value = self.get(name)?;
        } else {
            self.put(name, value);
        }
        Ok(())
    }

    /// Saves a tensor, or restores it in place, so that its views stay valid.
    pub fn tensor(&mut self, name: &str, tensor: &mut Tensor) -> Result<(), Error> {
        let mut numbers = read(tensor);
        self.value(name, &mut numbers)?;
        if numbers.len() != tensor.numel() {
            return Err(Error::Checkpoint(format!("{name} has another size on this task")));
        }
        if self.restoring {
            write(tensor, &numbers);
        }
        Ok(())
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        let value = self.entries.get(name).and_then(|bytes| postcard::from_bytes(bytes).ok());
        value.ok_or_else(|| Error::Checkpoint(format!("{name} is missing or unreadable")))
    }

    pub(crate) fn put(&mut self, name: &str, value: &impl Serialize) {
        self.entries.insert(name.into(), postcard::to_allocvec(value).expect("a vector grows"));
    }
}

//! A policy image that has been verified.

use crate::features::QUANTISED;
use crate::format::{self, Channels, Header, Instruction, Prefix};
use crate::integer_interface::IntegerProgram;
use crate::verify::Bounds;
use crate::{Features, LoadError, Mapping};

/// Embeds a policy image as a `&'static [u8]`, aligned so that it runs in place.
///
/// The path is relative to the calling file, as for [`include_bytes!`].
#[macro_export]
macro_rules! include_image {
    ($path:expr) => {{
        static IMAGE: &$crate::Aligned<[u8]> = &$crate::Aligned(*include_bytes!($path));
        &IMAGE.0
    }};
}

/// Bytes that start on a cache line. Images need a multiple of 4; vector kernels prefer 64.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Aligned<T: ?Sized>(pub T);

/// An image whose checksum holds and whose every instruction stays inside its memory.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    bytes: &'a [u8],
    id: u32,
    pub(crate) header: Header<'a>,
    pub(crate) program: &'a [u32],
    pub(crate) constants: &'a [f32],
    pub(crate) integer: Option<IntegerProgram<'a>>,
}

impl<'a> Image<'a> {
    /// How many bytes [`Self::len_from_prefix`] needs.
    pub const PREFIX_LEN: usize = size_of::<Prefix>();

    /// The length in bytes of the image that starts with `bytes`.
    pub fn len_from_prefix(bytes: &[u8]) -> Result<usize, LoadError> {
        Ok(read_prefix(bytes)?.len as usize)
    }

    /// Checks the image at the start of `bytes`, in time proportional to its length.
    pub fn verify(bytes: &'a [u8]) -> Result<Self, LoadError> {
        let prefix = read_prefix(bytes)?;
        let truncated = LoadError::Truncated { needed: prefix.len, given: bytes.len() as u32 };
        let bytes = bytes.get(..prefix.len as usize).ok_or(truncated)?;
        let checked = bytes.get(format::CHECKED_FROM..).ok_or(LoadError::Header)?;
        let computed = format::CRC.checksum(checked);
        if computed != prefix.checksum {
            return Err(LoadError::Checksum { stored: prefix.checksum, computed });
        }
        if !bytes.as_ptr().cast::<u32>().is_aligned() {
            return Err(LoadError::Misaligned);
        }
        let mut image = Self::split(bytes, &prefix).ok_or(LoadError::Header)?;
        let missing = image.needs().without(Features::BUILT_IN);
        if !missing.is_empty() {
            return Err(LoadError::MissingFeatures { missing });
        }
        let bounds = Bounds::new(&image.header, image.constants.len());
        bounds.check_header(&image.header)?;
        for channels in [image.observations(), image.actions()] {
            if channels.len() != channels.filter(|channel| channel.low <= channel.high).count() {
                return Err(LoadError::Header);
            }
        }
        bounds.check_program(image.program, image.needs())?;
        if QUANTISED {
            image.integer = IntegerProgram::find(&image).filter(|program| {
                bounds.without_observation().check_program(program.middle, image.needs()).is_ok()
            });
        }
        Ok(image)
    }

    fn split(bytes: &'a [u8], prefix: &Prefix) -> Option<Self> {
        let header = bytes.get(Self::PREFIX_LEN..prefix.program_start as usize)?;
        let program = bytes.get(prefix.program_start as usize..prefix.program_end as usize)?;
        let constants = bytes.get(prefix.constants_start as usize..)?;
        Some(Self {
            bytes,
            id: prefix.checksum,
            header: postcard::from_bytes(header).ok()?,
            program: bytemuck::try_cast_slice(program).ok()?,
            constants: bytemuck::try_cast_slice(constants).ok()?,
            integer: None,
        })
    }

    /// The whole image, and nothing after it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its checksum, which tells policies apart.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The runtime features that it needs.
    pub fn needs(&self) -> Features {
        self.header.needs
    }

    /// How many `f32` of scratch memory it needs, recurrent state included.
    pub fn scratch_len(&self) -> usize {
        self.header.scratch_len as usize
    }

    /// How many `f32` it carries from step to step.
    pub fn state_len(&self) -> usize {
        self.header.state_len as usize
    }

    /// How its network's output becomes the action.
    pub fn mapping(&self) -> Mapping {
        self.header.mapping
    }

    /// Microseconds between steps, where stated.
    pub fn period_us(&self) -> Option<u32> {
        self.header.period_us
    }

    /// Whether a spec or task named the channels, rather than the exporter.
    pub fn names_stated(&self) -> bool {
        self.header.names_stated
    }

    /// What a step reads, in order. Each item is decoded on demand, so keep this out of the loop.
    pub fn observations(&self) -> Channels<'a> {
        Channels { bytes: self.header.observations, left: self.header.observation_len as usize }
    }

    /// What a step writes, in order. Each item is decoded on demand.
    pub fn actions(&self) -> Channels<'a> {
        Channels { bytes: self.header.actions, left: self.header.action.len as usize }
    }

    /// The commands for each choice, one row after another; empty unless the mapping is a table.
    pub fn commands(&self) -> &'a [f32] {
        self.header.commands.of(self.constants)
    }

    /// What the compiler recorded for `haltere inspect`.
    pub fn notes(&self) -> &'a str {
        str::from_utf8(self.header.notes).unwrap_or_default()
    }

    /// The header, for tools.
    pub fn header(&self) -> &Header<'a> {
        &self.header
    }

    /// The program, for tools.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        let mut program = self.program;
        core::iter::from_fn(move || Instruction::decode(&mut program))
    }
}

fn read_prefix(bytes: &[u8]) -> Result<Prefix, LoadError> {
    if !bytes.starts_with(&format::MAGIC) {
        return Err(LoadError::NotAnImage);
    }
    let truncated =
        LoadError::Truncated { needed: Image::PREFIX_LEN as u32, given: bytes.len() as u32 };
    let prefix: Prefix = (bytes.get(..Image::PREFIX_LEN))
        .and_then(|start| bytemuck::try_pod_read_unaligned(start).ok())
        .ok_or(truncated)?;
    if prefix.version != format::VERSION {
        return Err(LoadError::Version { found: prefix.version, supported: format::VERSION });
    }
    Ok(prefix)
}

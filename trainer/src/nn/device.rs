//! Choosing where tensors live, and moving numbers in and out of them.

use std::error::Error as _;

use serde::Deserialize;
use tch::{Device, Kind, Tensor};

use crate::Error;

/// Where the networks are trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    /// This processor.
    Cpu,
    /// The first visible NVIDIA GPU.
    Cuda,
}

impl DeviceChoice {
    /// Makes the device ready. CUDA's libraries are loaded only here, as they are slow to load and
    /// missing from a CPU-only install.
    pub fn open(self) -> Result<Device, Error> {
        if self == Self::Cpu {
            return Ok(Device::Cpu);
        }
        // The loader finds it where it found the rest of libtorch.
        let path = libloading::library_filename("torch_cuda");
        // SAFETY: the library's initialisers only register CUDA with the libtorch beside it.
        let library = unsafe { libloading::Library::new(&path) }.map_err(|error| {
            Error::NoCuda(error.source().map_or_else(|| error.to_string(), ToString::to_string))
        })?;
        // libtorch now holds pointers into it.
        std::mem::forget(library);
        if tch::Cuda::is_available() {
            Ok(Device::Cuda(0))
        } else {
            Err(Error::NoCuda("libtorch finds no GPU".into()))
        }
    }
}

/// Copies out a tensor's numbers, in row-major order.
pub fn read(tensor: &Tensor) -> Vec<f32> {
    let mut numbers = vec![0.0; tensor.numel()];
    tensor.copy_data(&mut numbers, tensor.numel());
    numbers
}

/// Overwrites a tensor, in row-major order.
pub fn write(tensor: &mut Tensor, numbers: &[f32]) {
    tensor.copy_(&Tensor::from_slice(numbers).view(tensor.size().as_slice()));
}

/// A tensor that the host refills before each use. On the CPU, a refill makes no tensor operation.
pub(super) struct Inbox {
    tensor: Tensor,
    len: usize,
    on_cpu: bool,
}

impl Inbox {
    pub fn zeros(shape: &[i64], device: Device) -> Self {
        let tensor = Tensor::zeros(shape, (Kind::Float, device));
        Self { len: tensor.numel(), tensor, on_cpu: device == Device::Cpu }
    }

    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    pub fn fill(&mut self, numbers: &[f32]) {
        assert_eq!(numbers.len(), self.len, "an inbox is filled whole");
        if self.on_cpu {
            let start = self.tensor.data_ptr().cast::<f32>();
            // SAFETY: the tensor is `len` contiguous floats in host memory, and no operation is
            // using them: CPU operations end before they return, and its owner has `&mut self`.
            unsafe { start.copy_from(numbers.as_ptr(), self.len) };
        } else {
            write(&mut self.tensor, numbers);
        }
    }
}

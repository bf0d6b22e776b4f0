//! ONNX Runtime through its C interface, on one thread, with every tensor made in advance.

use crate::{Job, Port};
use anyhow::{Result, ensure};
use ort_sys::*;
use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};

/// Calls a function of the interface, and fails if it returns a status.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        ensure!(($api.$function)($($argument),*).0.is_null(), concat!(stringify!($function), " failed"))
    };
}

/// Tensors over one buffer. Nothing is freed, as the process soon ends.
struct Tensors {
    names: Vec<*const c_char>,
    values: Vec<*mut OrtValue>,
    buffer: Vec<f32>,
}

pub struct Session {
    api: &'static OrtApi,
    session: *mut OrtSession,
    inputs: Tensors,
    outputs: Tensors,
}

impl Session {
    pub fn new(job: &Job) -> Result<Self> {
        let path = CString::new(job.onnx.as_os_str().as_encoded_bytes())?;
        // SAFETY: the library is ONNX Runtime and stays loaded. Each call follows its C header.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&job.onnx_runtime)?));
            let base = library
                .get::<unsafe extern "system" fn() -> *const OrtApiBase>(b"OrtGetApiBase")?;
            let api = &*((*base()).GetApi)(ORT_API_VERSION);
            let (mut environment, mut options, mut session) = (null_mut(), null_mut(), null_mut());
            let quiet = OrtLoggingLevel::ORT_LOGGING_LEVEL_ERROR;
            call!(api, CreateEnv(quiet, c"bench".as_ptr(), &mut environment));
            call!(api, CreateSessionOptions(&mut options));
            call!(api, SetIntraOpNumThreads(options, 1));
            call!(api, CreateSession(environment, path.as_ptr(), options, &mut session));
            Ok(Self {
                api,
                session,
                inputs: tensors(api, &job.inputs)?,
                outputs: tensors(api, &job.outputs)?,
            })
        }
    }

    pub fn step(&mut self, observation: &[f32], action: &mut [f32]) -> Result<()> {
        let Self { api, session, inputs, outputs } = self;
        inputs.buffer[..observation.len()].copy_from_slice(observation);
        // SAFETY: names and values are as many as stated, and the values lie in live buffers.
        unsafe {
            let (given, count) = (inputs.values.as_ptr().cast(), inputs.names.len());
            let (wanted, results) = (outputs.names.as_ptr(), outputs.values.as_mut_ptr());
            call!(
                api,
                Run(
                    *session,
                    null(),
                    inputs.names.as_ptr(),
                    given,
                    count,
                    wanted,
                    outputs.names.len(),
                    results
                )
            );
        }
        let (result, states) = outputs.buffer.split_at(action.len());
        action.copy_from_slice(result);
        inputs.buffer[observation.len()..].copy_from_slice(states);
        Ok(())
    }
}

fn tensors(api: &OrtApi, ports: &[Port]) -> Result<Tensors> {
    let buffer = vec![0.0; ports.iter().map(Port::len).sum()];
    let mut tensors = Tensors { names: Vec::new(), values: Vec::new(), buffer };
    let (mut data, mut memory) = (tensors.buffer.as_mut_ptr(), null_mut());
    // SAFETY: each call follows the C header, and each tensor gets its own part of the buffer.
    unsafe {
        call!(
            api,
            CreateCpuMemoryInfo(
                OrtAllocatorType::OrtArenaAllocator,
                OrtMemType::OrtMemTypeDefault,
                &mut memory
            )
        );
        for port in ports {
            let shape: Vec<i64> = port.shape.iter().map(|&size| size as i64).collect();
            let (float, mut value) =
                (ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, null_mut());
            call!(
                api,
                CreateTensorWithDataAsOrtValue(
                    memory,
                    data.cast(),
                    4 * port.len(),
                    shape.as_ptr(),
                    shape.len(),
                    float,
                    &mut value
                )
            );
            tensors.names.push(CString::new(port.name.clone())?.into_raw());
            tensors.values.push(value);
            data = data.add(port.len());
        }
    }
    Ok(tensors)
}

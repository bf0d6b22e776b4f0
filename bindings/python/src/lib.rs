//! `haltere._native`: Python objects in, `haltere-api` calls, and Python objects out.
//! `haltere/_native.pyi` documents it.

mod call;
mod device;
mod guarded;
mod image;
mod observation;
mod policy;
mod spec;
mod task;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the `haltere` command.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>, programs: PathBuf, source: PathBuf) -> u8 {
    py.detach(|| haltere::main(arguments, haltere::Installation { programs, source }))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    haltere_api::hide_caught_panics();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(image::compile, module)?)?;
    module.add_class::<device::Device>()?;
    module.add_class::<guarded::GuardedPolicy>()?;
    module.add_class::<image::Image>()?;
    module.add_class::<policy::BatchPolicy>()?;
    module.add_class::<policy::Policy>()?;
    module.add_class::<spec::Spec>()?;
    module.add_class::<task::Batch>()?;
    module.add_class::<task::Task>()
}

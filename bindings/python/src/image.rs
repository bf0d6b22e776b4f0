//! A policy image, and compiling one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use haltere_api::table::Matching;
use haltere_api::{Calibration, CompileOptions, Cpu, OutputFile, Policy, refusal};
use haltere_sim::Observations;
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::call::{self, exception};
use crate::spec::Spec;
use crate::task::Task;

/// A whole controller, as a device runs it.
#[pyclass(frozen, module = "haltere")]
pub struct Image(pub Arc<Policy>);

#[pymethods]
impl Image {
    #[new]
    fn new(data: &[u8]) -> PyResult<Self> {
        Policy::from_image(data).map(|policy| Self(Arc::new(policy))).map_err(exception)
    }

    /// Write it whole, or as a C header if the name ends in `.h`.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        call::run(py, || self.0.save(OutputFile::open(&path)?))
    }

    #[getter]
    fn id(&self) -> String {
        format!("{:08x}", self.0.image().id())
    }

    #[getter]
    fn observation_names(&self) -> Vec<&str> {
        self.0.image().observations().map(|it| it.name).collect()
    }

    #[getter]
    fn action_names(&self) -> Vec<&str> {
        self.0.image().actions().map(|it| it.name).collect()
    }

    #[getter]
    fn period_s(&self) -> Option<f64> {
        self.0.image().period_us().map(|us| f64::from(us) / 1e6)
    }

    #[getter]
    fn constants(&self) -> BTreeMap<&str, &[f32]> {
        self.0.image().constants().collect()
    }

    #[getter]
    fn notes(&self) -> Vec<&str> {
        match self.0.notes() {
            [] => self.0.image().notes().lines().collect(),
            fresh => fresh.iter().map(String::as_str).collect(),
        }
    }

    fn _inspect(&self, py: Python) -> PyResult<String> {
        call::run(py, || Ok(haltere::report::inspection_json(&self.0)?.to_string()))
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.0.image().bytes())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Bound<'py, PyBytes>,)) {
        (py.get_type::<Self>(), (self.__bytes__(py),))
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.image().bytes() == other.0.image().bytes()
    }

    fn __hash__(&self) -> u32 {
        self.0.image().id()
    }

    fn __repr__(&self) -> String {
        let (image, cost) = (self.0.image(), self.0.cost(Cpu::M4));
        let (observations, actions) = (image.observations().len(), image.actions().len());
        format!(
            "<haltere.Image {}: {observations} in, {actions} out, {} bytes>",
            self.id(),
            cost.flash_bytes
        )
    }

    /// From the image alone, as costing the other precisions takes seconds.
    fn __str__(&self) -> PyResult<String> {
        let text = Policy::from_image(self.0.image().bytes())
            .and_then(|it| haltere::report::inspection_text(&it));
        text.map_err(exception)
    }

    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        let escaped = py.import("html")?.call_method1("escape", (self.__str__()?,))?;
        Ok(format!("<pre>{escaped}</pre>"))
    }
}

#[derive(FromPyObject)]
pub enum Source<'py> {
    Onnx(Bound<'py, PyBytes>),
    File(PathBuf),
}

#[derive(FromPyObject)]
enum Rows<'py> {
    /// With the rows at which episodes start.
    Array(PyReadonlyArray2<'py, f32>, Vec<usize>),
    File(PathBuf),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    spec: Option<PyRef<'py, Spec>>,
    #[pyo3(default)]
    output: Option<String>,
    #[pyo3(default)]
    deterministic: bool,
    #[pyo3(default)]
    precision: Option<String>,
    #[pyo3(default)]
    calibrate: Option<Rows<'py>>,
    #[pyo3(default)]
    tolerance: Option<f32>,
    #[pyo3(default)]
    by_position: bool,
}

impl Options<'_> {
    fn read(self) -> PyResult<CompileOptions> {
        let precision = self.precision.map(|text| {
            serde_json::from_value(text.to_lowercase().into()).map_err(|_| {
                exception(refusal!("the precision is {text:?}").with_hint("choose f32, i16 or i8"))
            })
        });
        let matching = if self.by_position { Matching::ByPosition } else { Matching::ByName };
        let calibrate = self.calibrate.map(|rows| match rows {
            Rows::File(path) => Calibration::File(path, matching),
            Rows::Array(rows, episode_starts) => {
                let values = rows.as_array().iter().copied().collect();
                Calibration::Rows(Observations { values, episode_starts }, rows.shape()[1])
            }
        });
        Ok(CompileOptions {
            spec: self.spec.map(|spec| spec.0.clone()),
            output: self.output,
            deterministic: self.deterministic,
            precision: precision.transpose()?,
            calibrate,
            tolerance: self.tolerance,
        })
    }
}

/// With `must_hold`, it also refuses a policy that the guard stops on `task`.
#[pyfunction]
pub fn compile(
    py: Python,
    source: Source,
    options: Options,
    task: Option<&Task>,
    must_hold: bool,
) -> PyResult<Image> {
    let (options, task) = (options.read()?, task.map(|task| task.0.clone()));
    let is_live = task.as_ref().is_some_and(haltere_api::Task::is_in_python);
    let source = match source {
        Source::Onnx(bytes) => Ok(bytes.as_bytes().to_vec()),
        Source::File(path) => Err(path),
    };
    let work = move || {
        let policy = match source {
            Ok(onnx) => Policy::from_onnx(&onnx, &options, task.as_ref()),
            Err(path) => Policy::open(path, &options, task.as_ref()),
        }?;
        must_hold.then(|| policy.mean_return()).transpose()?;
        Ok(Image(Arc::new(policy)))
    };
    // An environment stays on its own thread, where Ctrl-C reaches it.
    if is_live { call::run(py, work) } else { call::run_aside(py, work, || false) }
}

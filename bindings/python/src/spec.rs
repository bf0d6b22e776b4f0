//! A spec, from a file or a dictionary.

use std::path::PathBuf;

use haltere_api::refusal;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use toml::{Table, Value};

use crate::call::exception;

/// Deeper than any key of a spec, and far short of the stack.
const DEEPEST: usize = 8;

#[pyclass(frozen, module = "haltere._native")]
pub struct Spec(pub haltere_api::Spec);

fn value(object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |item: &Bound<PyAny>| value(item, depth + 1);
    Ok(if depth > DEEPEST {
        return Err(exception(refusal!("the spec is nested more than {DEEPEST} deep")));
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let stated = dict.iter().filter(|(_, item)| !item.is_none());
        let entries = stated.map(|(key, item)| Ok((key.str()?.to_string(), inner(&item)?)));
        Value::Table(entries.collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        Value::Array(object.try_iter()?.map(|item| inner(&item?)).collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PyBool>() {
        Value::Boolean(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Value::Integer(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Value::Float(object.extract()?)
    } else if object.is_instance_of::<PyString>() {
        Value::String(object.extract()?)
    } else if object.hasattr("tolist")? {
        inner(&object.call_method0("tolist")?)?
    } else {
        return Err(exception(refusal!("a spec cannot hold a {}", object.get_type().name()?)));
    })
}

#[pymethods]
impl Spec {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        if let Ok(path) = source.extract::<PathBuf>() {
            return haltere_api::read_spec(&path).map(Self).map_err(exception);
        }
        let Value::Table(table) = value(source, 0)? else {
            return Err(exception(refusal!("a spec is a dict, or the path of a TOML file")));
        };
        haltere_api::Spec::from_toml(&table.to_string()).map(Self).map_err(exception)
    }

    fn over(&self, other: &Self) -> PyResult<Self> {
        self.0.over(&other.0).map(Self).map_err(exception)
    }

    fn without_names(&self) -> Self {
        let mut spec = self.0.clone();
        (spec.observation.names, spec.action.names) = (None, None);
        Self(spec)
    }

    fn json(&self) -> String {
        let table = Table::try_from(&self.0).unwrap_or_default();
        serde_json::to_string(&table).unwrap_or_default()
    }
}

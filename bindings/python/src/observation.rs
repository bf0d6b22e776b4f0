//! Observations from arrays and dictionaries, and actions as arrays.

use std::collections::HashMap;

use haltere_api::{Error, refusal};
use haltere_runtime::{Fault, Image};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use crate::call::exception;

/// How many names a message lists.
const SHOWN: usize = 12;

/// What an image reads and gives.
pub struct Layout {
    names: Vec<String>,
    /// For a dictionary's key and its length, where each number goes. Empty if the policy reads none.
    places: HashMap<(String, usize), Vec<usize>>,
    pub actions: usize,
    is_choice: bool,
}

/// Appends the numbers of anything that NumPy can read, and returns its first axis.
pub fn append(object: &Bound<PyAny>, values: &mut Vec<f32>) -> PyResult<Option<usize>> {
    if let Some(array) = object.cast::<PyArrayDyn<f32>>().ok().filter(|it| it.is_c_contiguous())
        // SAFETY: the GIL is held until it has been copied.
        && let Ok(slice) = unsafe { array.as_slice() }
    {
        values.extend_from_slice(slice);
        return Ok(array.shape().first().copied());
    }
    if let Some(array) = object.cast::<PyArrayDyn<f64>>().ok().filter(|it| it.is_c_contiguous())
        // SAFETY: as above.
        && let Ok(slice) = unsafe { array.as_slice() }
    {
        values.extend(slice.iter().map(|&value| value as f32));
        return Ok(array.shape().first().copied());
    }
    let array = object.py().import("numpy")?.call_method1("asarray", (object, "float32", "C"));
    let array =
        array.map_err(|cause| exception(refusal!("this is not an array of numbers: {cause}")))?;
    let array = array.cast::<PyArrayDyn<f32>>()?;
    values.extend(array.readonly().as_array());
    Ok(array.shape().first().copied())
}

impl Layout {
    pub fn new(image: &Image) -> Self {
        Self {
            names: image.observations().map(|it| it.name.into()).collect(),
            places: HashMap::new(),
            actions: image.actions().len(),
            is_choice: image.actions().all(|it| it.discrete),
        }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// Reads one observation, or one for each of `count` environments.
    pub fn read(
        &mut self,
        object: &Bound<PyAny>,
        count: Option<usize>,
        rows: &mut Vec<f32>,
    ) -> PyResult<()> {
        rows.clear();
        if !object.is_instance_of::<numpy::PyUntypedArray>()
            && let Ok(mapping) = object.cast::<PyMapping>()
        {
            return self.read_mapping(mapping, count, rows);
        }
        let first = append(object, rows)?;
        if rows.len() == count.unwrap_or(1) * self.width() && (count.is_none() || first == count) {
            return Ok(());
        }
        let shape = object.py().import("numpy")?.call_method1("shape", (object,))?;
        let each =
            count.map(|count| format!(" for each of {count} environments")).unwrap_or_default();
        let problem = refusal!(
            "the observation has shape {shape}, and the policy reads {} numbers{each}",
            self.width()
        );
        Err(exception(problem.with_hint(format!("they are {}", list(self.names.iter())))))
    }

    fn read_mapping(
        &mut self,
        mapping: &Bound<PyMapping>,
        count: Option<usize>,
        rows: &mut Vec<f32>,
    ) -> PyResult<()> {
        let mut is_given = vec![false; self.width()];
        rows.resize(count.unwrap_or(1) * self.width(), 0.0);
        self.fill("", mapping, count, rows, &mut is_given)?;
        if is_given.iter().all(|&it| it) {
            return Ok(());
        }
        let missing = self.names.iter().zip(&is_given).filter(|(_, is_given)| !**is_given);
        let problem = refusal!("the observation lacks {}", list(missing.map(|(name, _)| name)));
        Err(exception(
            problem.with_hint("a key KEY gives the observation KEY, or KEY_0, KEY_1 and so on"),
        ))
    }

    fn fill(
        &mut self,
        prefix: &str,
        mapping: &Bound<PyMapping>,
        count: Option<usize>,
        rows: &mut [f32],
        is_given: &mut [bool],
    ) -> PyResult<()> {
        let mut values = Vec::new();
        for item in mapping.items()? {
            let (key, value): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
            let key = format!("{prefix}{key}");
            if let Ok(inner) = value.cast::<PyMapping>() {
                let prefix = format!("{key}_");
                if self.names.iter().any(|name| name.starts_with(&prefix)) {
                    self.fill(&prefix, inner, count, rows, is_given)?;
                }
                continue;
            }
            values.clear();
            let first = append(&value, &mut values)?;
            if let Some(count) = count.filter(|&count| first != Some(count)) {
                return Err(exception(refusal!(
                    "{key:?} does not have a row for each of {count} environments"
                )));
            }
            let (len, width) = (values.len() / count.unwrap_or(1), self.width());
            let places = self.places_of(key, len).map_err(exception)?;
            for (row, given) in rows.chunks_mut(width).zip(values.chunks(len.max(1))) {
                places
                    .iter()
                    .zip(given)
                    .for_each(|(&at, &value)| (row[at], is_given[at]) = (value, true));
            }
        }
        Ok(())
    }

    fn places_of(&mut self, key: String, len: usize) -> Result<&[usize], Error> {
        let entry = (key, len);
        if !self.places.contains_key(&entry) {
            let key = &entry.0;
            let known: HashMap<_, _> = self.names.iter().zip(0..).collect();
            let numbered = (0..).map_while(|index| known.get(&format!("{key}_{index}")).copied());
            let places: Vec<usize> =
                known.get(key).map_or_else(|| numbered.collect(), |&at| vec![at]);
            if !places.is_empty() && places.len() != len {
                return Err(refusal!(
                    "{key:?} has {len} numbers, and the policy reads {} of it",
                    places.len()
                ));
            }
            self.places.insert(entry.clone(), places);
        }
        Ok(&self.places[&entry])
    }

    /// Refuses rows that are not all finite.
    pub fn check_finite(&self, rows: &[f32], is_batch: bool) -> PyResult<()> {
        let Some(at) = rows.iter().position(|value| !value.is_finite()) else { return Ok(()) };
        let (name, row) = (&self.names[at % self.width()], at / self.width());
        let place = if is_batch { format!(" of environment {row}") } else { String::new() };
        Err(exception(refusal!("observation {name:?}{place} is {}, which is not finite", rows[at])))
    }

    /// As Gymnasium takes it: choices are integers, and a lone one has no axis of its own.
    pub fn give<'py>(
        &self,
        py: Python<'py>,
        actions: &[f32],
        count: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let flat = match self.is_choice {
            true => PyArray1::from_iter(py, actions.iter().map(|&it| it as i64)).into_any(),
            false => PyArray1::from_slice(py, actions).into_any(),
        };
        match (count, self.is_choice && self.actions == 1) {
            (None, false) | (Some(_), true) => Ok(flat),
            (None, true) => flat.get_item(0),
            (Some(count), false) => flat.call_method1("reshape", (count, self.actions)),
        }
    }
}

/// The exception for a step that gave no action.
pub fn no_action(fault: Fault) -> PyErr {
    exception(Error::new(
        haltere_api::ErrorKind::Policy,
        format!("{fault}, so its memory was cleared"),
    ))
}

fn list<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(String::as_str).collect();
    format!("{}{}", shown.join(", "), if names.next().is_some() { " and more" } else { "" })
}

//! A long call: it runs without the GIL, reports its progress, and Ctrl-C stops it.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use haltere_api::{Error, ErrorKind, Event, Result, Watch};
use pyo3::prelude::*;

/// How often the GIL is taken back, to look for signals and to show progress.
const GLANCE: Duration = Duration::from_millis(50);

thread_local! {
    /// What Python raised inside this thread's call. It is raised again in place of the call's error.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// The exception for one of our errors.
pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let class = match error.kind() {
        ErrorKind::Input => "InputError",
        ErrorKind::File => "FileError",
        ErrorKind::Policy => "PolicyError",
        ErrorKind::Task => "TaskError",
        ErrorKind::Device => "DeviceError",
        _ => "HaltereError",
    };
    let arguments = (haltere_api::printable(&error.to_string()).to_string(), error.hint());
    let made = Python::attach(|py| {
        py.import("haltere._errors")?.call_method1(class, arguments).map(PyErr::from_value)
    });
    made.unwrap_or_else(|failure| failure)
}

/// Calls into Python from inside a call. If that raises, the call should end.
pub fn call_back<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Option<T> {
    if RAISED.with_borrow(Option::is_some) {
        return None;
    }
    Python::attach(work).map_err(|error| RAISED.set(Some(error))).ok()
}

/// Says whether it is time for another glance.
pub fn now_and_then() -> impl FnMut() -> bool + Send {
    let mut last = Instant::now();
    move || {
        let is_due = last.elapsed() >= GLANCE;
        if is_due {
            last = Instant::now();
        }
        is_due
    }
}

/// Whether Ctrl-C was pressed, or a callback has raised.
pub fn must_stop() -> bool {
    call_back(|py| py.check_signals()).is_none()
}

/// Tells `listener.note(text)` and `listener.progress(done, total)`.
pub fn watch(listener: &Py<PyAny>) -> impl Watch {
    let mut is_due = now_and_then();
    move |event: Event| {
        let heard = match event {
            Event::Note(text) => {
                let text = haltere_api::printable(text).to_string();
                call_back(|py| listener.call_method1(py, "note", (text,)).map(drop))
            }
            Event::Progress { done, total } if is_due() => call_back(|py| {
                py.check_signals()?;
                listener.call_method1(py, "progress", (done, total)).map(drop)
            }),
            _ => Some(()),
        };
        heard.map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }
}

/// Runs `work` on this thread, without the GIL.
pub fn run<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let result = py.detach(work);
    RAISED.take().map_or_else(|| result.map_err(exception), Err)
}

/// Runs `work`, which cannot look for Ctrl-C itself, on another thread. After Ctrl-C, `on_stop` says
/// whether to wait for it. If not, it runs on unseen.
pub fn run_aside<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send + 'static,
    on_stop: impl Fn() -> bool + Send,
) -> PyResult<T> {
    const STACK_BYTES: usize = 8 << 20;
    let (sender, result) = mpsc::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(work()))?;
    run(py, move || {
        loop {
            match result.recv_timeout(GLANCE) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) if !must_stop() || on_stop() => {}
                Err(_) => return Err(Error::new(ErrorKind::Cancelled, "it ended with no result")),
            }
        }
    })
}

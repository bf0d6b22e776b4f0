//! The Python process that runs the environments. `bridge.py` gives the protocol.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use crate::Error;

const BRIDGE: &str = include_str!("bridge.py");
/// How long environments get to close before their process is killed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Child {
    task: String,
    process: process::Child,
    replies: BufReader<ChildStdout>,
    reply: Vec<u8>,
}

impl Child {
    /// Starts Python. Its first reply, which [`ask`](Self::ask) gets for an empty request,
    /// describes the environment.
    pub fn start(task: &str, id: &str, arguments: &[String]) -> Result<Self, Error> {
        let python =
            std::env::var_os("HALTERE_PYTHON").unwrap_or_else(|| OsString::from("python3"));
        let mut command = Command::new(&python);
        command
            .args(["-c", BRIDGE, id])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let no_python = |source| Error::NoPython { program: python.display().to_string(), source };
        let mut process = command.spawn().map_err(no_python)?;
        let replies = BufReader::new(process.stdout.take().expect("it was piped"));
        Ok(Self { task: task.into(), process, replies, reply: Vec::new() })
    }

    /// Whether no request has failed.
    pub fn is_alive(&self) -> bool {
        self.process.stdin.is_some()
    }

    pub fn ask(&mut self, request: &[u8]) -> Result<&[u8], Error> {
        match self.exchange(request) {
            Ok(0) => Ok(&self.reply),
            Ok(_) => {
                self.end();
                let traceback = String::from_utf8_lossy(&self.reply).trim_end().into();
                Err(Error::Python { task: self.task.clone(), traceback })
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                self.end();
                Err(Error::StrayOutput { task: self.task.clone() })
            }
            Err(_) => Err(Error::PythonEnded { task: self.task.clone(), status: self.end() }),
        }
    }

    /// Gives the reply's status.
    fn exchange(&mut self, request: &[u8]) -> io::Result<u8> {
        let requests = self.process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        if !request.is_empty() {
            requests.write_all(&[&(request.len() as u32).to_le_bytes(), request].concat())?;
        }
        let mut header = [0; 5];
        self.replies.read_exact(&mut header)?;
        let [status @ (0 | 1), len @ ..] = header else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        self.reply.resize(u32::from_le_bytes(len) as usize, 0);
        self.replies.read_exact(&mut self.reply)?;
        Ok(status)
    }

    /// Closes the link, and says how the process ended.
    fn end(&mut self) -> String {
        drop(self.process.stdin.take());
        let start = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(2));
        }
        // It fails only if the process has ended already.
        _ = self.process.kill();
        self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

//! Any Gymnasium environment, stepped in a Python child process or in this one.

mod child;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use haltere_backend::binding::Part;
use haltere_envs::{Channel, Interface, Outcome, SUCCESS, Step};
use serde::Deserialize;

use self::child::Child;
use crate::simulator::Simulator;
use crate::task::leak;
use crate::{BoxError, Error, Task};

/// Gives `bridge.py`'s reply to a request.
pub type Answer = dyn Fn(&[u8]) -> Result<Vec<u8>, BoxError> + Send + Sync;

/// Whoever has the environments.
enum Server {
    Process(Child),
    /// With its last reply.
    Live(Arc<Answer>, Vec<u8>),
}

impl Server {
    fn ask(&mut self, request: &[u8]) -> Result<&[u8], Error> {
        match self {
            Self::Process(child) => child.ask(request),
            Self::Live(answer, reply) => {
                *reply = answer(request).map_err(Error::Simulator)?;
                Ok(reply)
            }
        }
    }
}

/// What starts the name of such a task.
pub const PREFIX: &str = "gym:";
/// In a step's reply, before the observation: the reward, the outcome and the verdict.
const RESULT_LEN: usize = 10;

#[derive(Deserialize)]
struct Description {
    observation: Vec<Described>,
    action: Vec<Described>,
    keys: Vec<Part>,
    period: Option<f64>,
    time_limit: Option<u32>,
    solved_at: Option<f64>,
}

#[derive(Deserialize)]
struct Described {
    name: String,
    low: Option<f32>,
    high: Option<f32>,
    discrete: bool,
}

fn channels(described: Vec<Described>) -> &'static [Channel<'static>] {
    let channel = |Described { name, low, high, discrete }| Channel {
        low: low.unwrap_or(f32::NEG_INFINITY),
        high: high.unwrap_or(f32::INFINITY),
        discrete,
        ..Channel::unbounded(name.leak())
    };
    leak(described.into_iter().map(channel))
}

fn without_box_bounds(interface: Interface<'static>) -> Interface<'static> {
    let open = |&it: &Channel<'static>| if it.discrete { it } else { Channel::unbounded(it.name) };
    Interface { observations: leak(interface.observations.iter().map(open)), ..interface }
}

/// The built-in task of this id lends its names, units and period, so that a policy for either
/// fits the other.
fn twin(id: &str, ours: &Interface) -> Option<Interface<'static>> {
    let theirs =
        Task::new(Task::names().find(|&name| name == id)?, &[] as &[&str]).ok()?.interface();
    let agree = |ours: &[Channel], theirs: &[Channel]| {
        let is_same = |(a, b): (&Channel, &Channel)| {
            (a.low, a.high, a.discrete) == (b.low, b.high, b.discrete)
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
    };
    (agree(ours.observations, theirs.observations) && agree(ours.actions, theirs.actions))
        .then_some(theirs)
}

/// One environment with its constructor's arguments.
pub(crate) struct Gym {
    pub id: String,
    pub arguments: Vec<String>,
    pub interface: Interface<'static>,
    pub enforced: Interface<'static>,
    pub keys: &'static [Part],
    pub time_limit: Option<u32>,
    pub solved_at: Option<f64>,
    /// Processes that are free to be used again, since Python is slow to start.
    idle: Mutex<Vec<Child>>,
    live: Option<Arc<Answer>>,
}

impl Gym {
    pub fn open(id: &str, arguments: Vec<String>) -> Result<Arc<Self>, Error> {
        let child = Child::start(&format!("{PREFIX}{id}"), id, &arguments)?;
        Self::served_by(Server::Process(child), id, arguments)
    }

    pub fn live(id: &str, answer: Arc<Answer>) -> Result<Arc<Self>, Error> {
        Self::served_by(Server::Live(answer, Vec::new()), id, Vec::new())
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    fn served_by(mut server: Server, id: &str, arguments: Vec<String>) -> Result<Arc<Self>, Error> {
        let task = format!("{PREFIX}{id}");
        let Description { observation, action, keys, period, time_limit, solved_at } =
            serde_json::from_slice(server.ask(&[])?)
                .map_err(|error| Error::Python { task, traceback: error.to_string() })?;
        let period_us = period.map(|seconds| (seconds * 1e6).round() as u32).filter(|&us| us > 0);
        let interface =
            Interface { observations: channels(observation), actions: channels(action), period_us };
        let twin = twin(id, &interface);
        let (idle, live) = match server {
            Server::Process(child) => (vec![child], None),
            Server::Live(answer, _) => (Vec::new(), Some(answer)),
        };
        Ok(Arc::new(Self {
            id: id.into(),
            arguments,
            interface: twin.unwrap_or(interface),
            enforced: twin.unwrap_or_else(|| without_box_bounds(interface)),
            keys: keys.leak(),
            time_limit,
            solved_at,
            idle: Mutex::new(idle),
            live,
        }))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Child>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn simulator(self: &Arc<Self>, count: usize) -> Result<Box<dyn Simulator>, Error> {
        let idle = self.idle().pop();
        let server = match (&self.live, idle) {
            (Some(_), _) if count > 1 => {
                return Err(Error::OneCopy { task: self.id.clone(), count });
            }
            (Some(answer), _) => Server::Live(answer.clone(), Vec::new()),
            (None, Some(child)) => Server::Process(child),
            (None, None) => {
                let mut child =
                    Child::start(&format!("{PREFIX}{}", self.id), &self.id, &self.arguments)?;
                child.ask(&[])?;
                Server::Process(child)
            }
        };
        Ok(Box::new(Bridge {
            gym: self.clone(),
            server: Some(server),
            verdicts: vec![None; count],
        }))
    }
}

struct Bridge {
    gym: Arc<Gym>,
    /// Present until it is dropped.
    server: Option<Server>,
    verdicts: Vec<Option<&'static str>>,
}

fn ask<'a>(server: &'a mut Option<Server>, request: &[&[u8]]) -> Result<&'a [u8], Error> {
    server.as_mut().expect("it is present until dropped").ask(&request.concat())
}

fn read_floats(bytes: &[u8], values: &mut [f32]) {
    values
        .iter_mut()
        .zip(bytes.as_chunks().0)
        .for_each(|(value, word)| *value = f32::from_le_bytes(*word));
}

impl Simulator for Bridge {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let request = [&b"R"[..], &(index as u32).to_le_bytes(), &seed.to_le_bytes()];
        read_floats(ask(&mut self.server, &request)?, observation);
        Ok(())
    }

    fn step(
        &mut self,
        running: &[bool],
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error> {
        let actions: Vec<u8> = actions.iter().flat_map(|value| value.to_le_bytes()).collect();
        let flags: Vec<u8> = running.iter().map(|&running| running.into()).collect();
        let reply =
            ask(&mut self.server, &[b"S", &(steps.len() as u32).to_le_bytes(), &flags, &actions])?;
        let width = self.gym.interface.observations.len();
        let results = reply
            .chunks(RESULT_LEN + 4 * width)
            .filter_map(<[u8]>::split_first_chunk::<RESULT_LEN>);
        let copies = steps.iter_mut().zip(&mut self.verdicts).zip(observations.chunks_mut(width));
        let copies = copies.zip(running).filter_map(|(copy, running)| running.then_some(copy));
        for ((&[reward @ .., outcome, success], seen), ((step, verdict), observation)) in
            results.zip(copies)
        {
            let outcome = [Outcome::Continuing, Outcome::Terminated, Outcome::Truncated]
                [usize::from(outcome)];
            *step = Step { reward: f64::from_le_bytes(reward), outcome };
            *verdict = [None, Some("failure"), Some(SUCCESS)][usize::from(success)];
            read_floats(seen, observation);
        }
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.verdicts[index]
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        if let Some(Server::Process(child)) = self.server.take() {
            self.gym.idle().extend(child.is_alive().then_some(child));
        }
    }
}

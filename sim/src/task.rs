//! A task by name, with its settings.

use std::sync::Arc;

use haltere_backend::Runner;
use haltere_backend::binding::{Part, order_by_keys, order_by_names};
use haltere_envs::{self as envs, Channel, Interface, Kind, Location, Parameter, Plant};
use haltere_runtime::{Follow, Image, Side};

use crate::copies::{Copies, Guarding};
use crate::gym::{self, Answer, Gym};
use crate::injected::{FaultClock, Faults, Faulty};
use crate::setting::{self, Setting};
use crate::simulator::{BoxPlant, Orders, Plants, Reordered, Simulator};
use crate::{Batch, Controller, Env, Error, at_random, visited_observations};

/// Where an episode is cut off if its task has no limit of its own.
pub const DEFAULT_TIME_LIMIT: u32 = 200;

/// The healthy episodes that show each observation's usual deviation.
const USUAL_EPISODES: usize = 10;

/// Every task takes this, under Gymnasium's name for it.
const TIME_LIMIT: Parameter = Parameter {
    name: "max_episode_steps",
    about: "steps after which an episode is truncated",
    default: DEFAULT_TIME_LIMIT as f64,
    kind: Kind::Whole(1, 1_000_000_000),
};

fn boxed<P: Plant + Default + Send + 'static>() -> BoxPlant {
    Box::new(P::default())
}

type Constructor = fn() -> BoxPlant;

const BUILT_IN: &[(&str, Constructor)] = &[
    ("Pendulum-v1", boxed::<envs::Pendulum>),
    ("CartPole-v1", boxed::<envs::CartPole>),
    ("MountainCar-v0", boxed::<envs::MountainCar>),
    ("MountainCarContinuous-v0", boxed::<envs::MountainCarContinuous>),
    ("Acrobot-v1", boxed::<envs::Acrobot>),
    ("CliffWalking-v1", boxed::<envs::CliffWalking>),
    ("FrozenLake-v1", boxed::<envs::FrozenLake>),
    ("Intersection", boxed::<envs::Intersection>),
    ("Quadrotor", boxed::<envs::Quadrotor>),
];

#[derive(Clone)]
enum Source {
    Plant(Arc<dyn Fn() -> BoxPlant + Send + Sync>),
    Gym(Arc<Gym>),
    Own(Interface<'static>, Arc<MakeSimulator>),
}

type MakeSimulator = dyn Fn(usize) -> Result<Box<dyn Simulator>, Error> + Send + Sync;

/// A recipe for identical plants. It is cheap to clone and can be shared between threads.
#[derive(Clone)]
pub struct Task {
    name: String,
    source: Source,
    values: Vec<Setting>,
    time_limit: Option<u32>,
    /// What replaces the source's [`interface`](Self::interface) and [`enforced`](Self::enforced).
    interface: Option<Interface<'static>>,
    enforced: Option<Interface<'static>>,
    orders: Option<Orders>,
    is_on_firmware: bool,
    faults: Faults,
}

/// An interface lives as long as the program, which makes few of them.
pub(crate) fn leak(
    channels: impl Iterator<Item = Channel<'static>>,
) -> &'static [Channel<'static>] {
    Vec::from_iter(channels).leak()
}

impl std::fmt::Debug for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Task").field(&self.name).field(&self.values).finish()
    }
}

impl Task {
    /// The names of the built-in tasks.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// A built-in task or a Gymnasium one, changed by settings of the form `KEY=VALUE`.
    ///
    /// Letter case is ignored, except after `gym:`. `gym:ID` and `gym:MODULE:ID` start the Python
    /// that `HALTERE_PYTHON` names, or else `python3`, and pass settings to the constructor.
    pub fn new(name: &str, settings: &[impl AsRef<str>]) -> Result<Self, Error> {
        if let Some(id) = name.trim().strip_prefix(gym::PREFIX) {
            let (own, arguments) = setting::split(settings, TIME_LIMIT.name)?;
            return Self::from_source(name.trim(), Source::Gym(Gym::open(id, arguments)?))
                .with_settings(&own);
        }
        let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let &(name, make) = found.ok_or_else(|| Error::UnknownTask {
            name: name.into(),
            known: Self::names().collect(),
        })?;
        Self::from_source(name, Source::Plant(Arc::new(make))).with_settings(settings)
    }

    /// A Gymnasium environment that lives in this process, behind the protocol of `gym/bridge.py`.
    /// `id` is the name that it was registered under, if any. Its only setting is `max_episode_steps`.
    pub fn from_gymnasium(id: &str, answer: Arc<Answer>) -> Result<Self, Error> {
        Ok(Self::from_source(id, Source::Gym(Gym::live(id, answer)?)))
    }

    /// A task on your own plant.
    pub fn from_plant<P: Plant + Send + 'static>(
        name: &str,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Self {
        Self::from_source(name, Source::Plant(Arc::new(move || Box::new(make()))))
    }

    /// A task on your own simulator, of which `make` gives one with so many copies. Its only setting
    /// is `max_episode_steps`.
    pub fn from_simulator<S: Simulator + 'static>(
        name: &str,
        interface: Interface<'static>,
        make: impl Fn(usize) -> Result<S, Error> + Send + Sync + 'static,
    ) -> Self {
        let make = move |count| Ok(Box::new(make(count)?) as Box<dyn Simulator>);
        Self::from_source(name, Source::Own(interface, Arc::new(make)))
    }

    fn from_source(name: &str, source: Source) -> Self {
        Self {
            name: name.into(),
            source,
            values: Vec::new(),
            time_limit: None,
            interface: None,
            enforced: None,
            orders: None,
            is_on_firmware: false,
            faults: Faults::default(),
        }
    }

    /// The same task, changed by settings of the form `KEY=VALUE`. With `KEY=LOW..HIGH`, each
    /// episode draws its own value.
    pub fn with_settings(mut self, settings: &[impl AsRef<str>]) -> Result<Self, Error> {
        let (mut own, arguments) = setting::split(settings, TIME_LIMIT.name)?;
        match &self.source {
            Source::Plant(_) | Source::Own(..) => own.extend(arguments),
            Source::Gym(gym) if gym.is_live() => own.extend(arguments),
            Source::Gym(gym) if gym.arguments.ends_with(&arguments) => {}
            Source::Gym(gym) => {
                self.source =
                    Source::Gym(Gym::open(&gym.id, [&gym.arguments[..], &arguments].concat())?);
            }
        }
        for (name, text) in own.iter().filter_map(|setting| setting.split_once('=')) {
            self.apply(Setting::parse(self.parameter(name.trim())?, text)?)?;
        }
        Ok(self)
    }

    /// The same task, with more faults of the form `KIND[:CHANNEL]=VALUE[@STEP]`.
    pub fn with_faults(mut self, faults: &[impl AsRef<str>]) -> Result<Self, Error> {
        let plant = self.source_interface(|gym| gym.enforced);
        faults.iter().try_for_each(|text| self.faults.add(text.as_ref(), &plant))?;
        Ok(self)
    }

    /// The same task, with the steps of its faults counted another way.
    pub fn with_fault_clock(&self, clock: FaultClock) -> Self {
        let mut task = self.clone();
        task.faults.clock = clock;
        task
    }

    /// Its faults, with any noise sized by what `controller` sees on the healthy plant.
    fn faults_under(&self, controller: &mut impl Controller) -> Result<Faults, Error> {
        if !self.faults.lacks_deviations() {
            return Ok(self.faults.clone());
        }
        let healthy = Self { faults: Faults::default(), ..self.clone() };
        let seen = visited_observations(&healthy, controller, USUAL_EPISODES, 0)?;
        let width = self.interface().observations.len();
        let mut deviations = vec![0.0; width];
        for column in 0..width {
            let in_source = self.orders.as_ref().map_or(column, |it| it.observations[column]);
            deviations[in_source] = seen.deviation(column, width);
        }
        let mut faults = self.faults.clone();
        faults.deviations = Some(deviations.into());
        Ok(faults)
    }

    fn apply(&mut self, setting: Setting) -> Result<(), Error> {
        let name = setting.parameter.name;
        if name == TIME_LIMIT.name {
            self.time_limit = Some(setting.low as u32);
            return if setting.varies() { Err(Error::CannotVary(name)) } else { Ok(()) };
        }
        self.values.retain(|earlier| earlier.parameter.name != name);
        let mut other_end = self.clone();
        other_end.values.push(Setting { low: setting.high, ..setting });
        self.values.push(setting);
        if self.interface() == other_end.interface() {
            Ok(())
        } else {
            Err(Error::CannotVary(name))
        }
    }

    fn parameter(&self, name: &str) -> Result<Parameter, Error> {
        let all = self.parameters();
        let found = all.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::UnknownParameter {
            task: self.name.clone(),
            name: name.into(),
            known: all.iter().map(|parameter| parameter.name).collect(),
        })
    }

    /// Its name, as the task spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is stepped in Python, which is far slower.
    pub fn is_in_python(&self) -> bool {
        matches!(self.source, Source::Gym(_))
    }

    /// Names, bounds and control period.
    pub fn interface(&self) -> Interface<'static> {
        self.interface.unwrap_or_else(|| self.source_interface(|gym| gym.interface))
    }

    /// What the guard holds it to: its interface, less the bounds of a Gymnasium `Box` of
    /// observations. Gymnasium does not enforce those, and many environments pass them.
    pub fn enforced(&self) -> Interface<'static> {
        self.enforced.unwrap_or_else(|| self.source_interface(|gym| gym.enforced))
    }

    /// The keys of its observations, in order, if they are a Gymnasium `Dict`.
    pub fn keys(&self) -> &'static [Part] {
        self.ask(|_| &[][..], |gym| gym.keys)
    }

    /// The same task, in the order that `image` has its channels: by their names if it states them,
    /// and otherwise by the keys of the observations.
    pub fn for_policy(&self, image: &Image) -> Result<Self, Error> {
        let mut task = self.ordered_for(image)?;
        if task.faults.lacks_deviations() && image.check_fits(&task.enforced()).is_ok() {
            let mut policy =
                Runner::new(image.bytes()).map_err(|it| Error::Controller(it.into()))?;
            task.faults = task.faults_under(&mut policy)?;
        }
        Ok(task)
    }

    fn ordered_for(&self, image: &Image) -> Result<Self, Error> {
        let task = self.interface();
        let names = |side| image.channels(side).map(|channel| channel.name);
        let by_names = |side| order_by_names(names(side), task.channels(side));
        let [observations, actions] = match image.names_stated() {
            true => [by_names(Side::Observation), by_names(Side::Action)],
            false if self.orders.is_some() => [None, None],
            false => [order_by_keys(&Part::behind(names(Side::Observation)), self.keys())?, None],
        };
        let or_same = |order: Option<_>, side| {
            order.unwrap_or_else(|| Vec::from_iter(0..task.channels(side).len()))
        };
        let (observations, actions) =
            (or_same(observations, Side::Observation), or_same(actions, Side::Action));
        if observations.is_sorted() && actions.is_sorted() {
            return Ok(self.clone());
        }
        let reorder = |it: Interface<'static>| {
            Some(Interface {
                observations: leak(observations.iter().map(|&at| it.observations[at])),
                actions: leak(actions.iter().map(|&at| it.actions[at])),
                ..it
            })
        };
        let (interface, enforced) = (reorder(task), reorder(self.enforced()));
        let in_source = |order: &[usize], earlier: Option<&Arc<[usize]>>| {
            order.iter().map(|&at| earlier.map_or(at, |earlier| earlier[at])).collect()
        };
        let orders = Orders {
            observations: in_source(&observations, self.orders.as_ref().map(|it| &it.observations)),
            actions: in_source(&actions, self.orders.as_ref().map(|it| &it.actions)),
        };
        Ok(Self { interface, enforced, orders: Some(orders), ..self.clone() })
    }

    /// The same task, within the ranges and rate limits of a robot's firmware, and with its ramp and
    /// safe action. `None` if the two have other channels.
    pub fn on_firmware(&self, firmware: &Interface) -> Option<Self> {
        let merge = |ours: &'static [Channel<'static>], theirs: &[Channel]| {
            let order = order_by_names(ours.iter().map(|it| it.name), theirs)?;
            Some(leak(ours.iter().zip(order.iter().map(|&at| &theirs[at])).map(
                |(ours, theirs)| {
                    // Its sensors are not the simulated ones, so how noisy they are does not carry over.
                    let Channel { low, high, max_rate, .. } = theirs.within(ours);
                    let follow = theirs
                        .follow
                        .map(|it| Follow { observation: it.observation.to_owned().leak(), ..it });
                    let (safe, follow) = (theirs.safe.or(ours.safe), follow.or(ours.follow));
                    Channel { low, high, max_rate, safe, follow, ..*ours }
                },
            )))
        };
        let ours = self.enforced();
        let enforced = Interface {
            observations: merge(ours.observations, firmware.observations)?,
            actions: merge(ours.actions, firmware.actions)?,
            period_us: ours.period_us.or(firmware.period_us),
        };
        let is_on_firmware = firmware.actions.iter().any(|channel| channel.safe.is_some());
        Some(Self { enforced: Some(enforced), is_on_firmware, ..self.clone() })
    }

    /// Whether its safe action is a firmware's, which wins over a policy's.
    pub(crate) fn is_on_firmware(&self) -> bool {
        self.is_on_firmware
    }

    /// The same task, as a controller with limits of its own sees it.
    ///
    /// # Panics
    /// If `interface` has another number of observations or actions.
    pub fn with_interface(self, interface: Interface<'static>) -> Self {
        let widths = |it: Interface| (it.observations.len(), it.actions.len());
        assert_eq!(widths(interface), widths(self.interface()));
        Self { interface: Some(interface), enforced: Some(interface), ..self }
    }

    /// What a user may not expect of it.
    pub fn caveat(&self) -> Option<String> {
        let has_no_limit = self.ask(|_| false, |gym| gym.time_limit.is_none());
        (has_no_limit && self.time_limit.is_none()).then(|| {
            format!("{} is registered with no time limit, so episodes are cut at {DEFAULT_TIME_LIMIT} steps; --env-set {}=N changes that", self.name, TIME_LIMIT.name)
        })
    }

    /// What settings can change.
    pub fn parameters(&self) -> Vec<Parameter> {
        let limit = Parameter { default: self.own_time_limit().into(), ..TIME_LIMIT };
        [self.ask(|plant| plant.parameters(), |_| &[]), &[limit]].concat()
    }

    fn own_time_limit(&self) -> u32 {
        self.ask(|plant| plant.time_limit(), |gym| gym.time_limit).unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// The steps after which an episode is truncated.
    pub fn time_limit(&self) -> u32 {
        self.time_limit.unwrap_or_else(|| self.own_time_limit())
    }

    /// The mean return at which it counts as solved, if there is one.
    pub fn solved_at(&self) -> Option<f64> {
        self.ask(|plant| plant.solved_at(), |gym| gym.solved_at)
    }

    /// Lines to draw beside an [`Env::path`].
    pub fn landmarks(&self) -> &'static [&'static [Location]] {
        self.ask(|plant| plant.landmarks(), |_| &[])
    }

    /// One copy, whose episodes the caller starts.
    pub fn env(&self) -> Result<Env, Error> {
        Env::new(self)
    }

    /// `count` copies (at least one) that restart by themselves. Give each thread its own batch
    /// and its own seed.
    pub fn batch(&self, count: usize, seed: u64) -> Result<Batch, Error> {
        Batch::new(Copies::new(self, count.max(1), Guarding::Limits)?, seed, 0)
    }

    pub(crate) fn simulator(&self, count: usize) -> Result<Box<dyn Simulator>, Error> {
        let faults = self.faults_under(&mut at_random(self))?;
        let mut simulator = match &self.source {
            Source::Plant(make) => {
                let varied = self.values.iter().copied().filter(Setting::varies).collect();
                Box::new(Plants::new((0..count).map(|_| self.configure(make())), varied))
            }
            Source::Own(_, make) => make(count)?,
            Source::Gym(gym) => gym.simulator(count)?,
        };
        if !faults.is_empty() {
            let plant = self.source_interface(|gym| gym.enforced);
            simulator = Box::new(Faulty::new(simulator, plant, faults, count)?);
        }
        Ok(match self.orders.clone() {
            Some(orders) => Box::new(Reordered::new(simulator, orders, count)),
            None => simulator,
        })
    }

    fn source_interface(&self, of_gym: fn(&Gym) -> Interface<'static>) -> Interface<'static> {
        match &self.source {
            Source::Plant(make) => self.configure(make()).interface(),
            Source::Gym(gym) => of_gym(gym),
            Source::Own(interface, _) => *interface,
        }
    }

    fn ask<T: Default>(&self, of_plant: fn(BoxPlant) -> T, of_gym: fn(&Gym) -> T) -> T {
        match &self.source {
            Source::Plant(make) => of_plant(self.configure(make())),
            Source::Gym(gym) => of_gym(gym),
            Source::Own(..) => T::default(),
        }
    }

    fn configure(&self, mut plant: BoxPlant) -> BoxPlant {
        for setting in &self.values {
            plant.set_parameter(setting.parameter.name, setting.low);
        }
        plant
    }
}

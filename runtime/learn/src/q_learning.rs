//! The smallest learner: one-step Q-learning with sizes fixed at compile time.

use haltere_runtime::Outcome;
use rand_core::Rng;

use crate::features::{Feature, Features};
use crate::{Error, Linear, explore};

/// ε-greedy Q-learning over `ACTIONS` actions, on features of which `ACTIVE` are on at once.
///
/// It is the update of [`Learner`](crate::Learner) with no ring, options or policy to adapt, for
/// when every cycle and byte counts.
///
/// ```
/// use haltere_learn::{DefaultRng, Outcome, QLearning, SeedableRng, features::Discrete};
///
/// let mut weights = [0.0; 2 * 4];
/// let mut rng = DefaultRng::seed_from_u64(0);
/// let mut learner = QLearning::<_, 1, 4>::new(Discrete(2), &mut weights)?;
/// for _ in 0..200 {
///     let action = learner.start(&[0.0], &mut rng);
///     learner.step(f32::from(action == 2), Outcome::Terminated, &[1.0], &mut rng);
/// }
/// assert!(learner.values(&[0.0])[2] > 0.99);
/// # Ok::<(), haltere_learn::Error>(())
/// ```
#[derive(Debug)]
pub struct QLearning<'m, F, const ACTIVE: usize, const ACTIONS: usize> {
    /// The probability of a random action. It starts at 0.1.
    pub epsilon: f32,
    /// The share of its error by which a value moves. It starts at 0.3.
    pub step_size: f32,
    /// γ. It starts at 0.99.
    pub discount: f32,
    features: F,
    weights: &'m mut [f32],
    state: [Feature; ACTIVE],
    action: usize,
}

impl<'m, F: Features, const ACTIVE: usize, const ACTIONS: usize> QLearning<'m, F, ACTIVE, ACTIONS> {
    /// Learns on from `weights`, which holds `ACTIONS` for each feature.
    pub fn new(features: F, weights: &'m mut [f32]) -> Result<Self, Error> {
        Error::check_len(features.active(), ACTIVE)?;
        Error::check_memory(features.count().saturating_mul(ACTIONS), weights.len())?;
        let state = [Feature::default(); ACTIVE];
        Ok(Self {
            epsilon: 0.1,
            step_size: 0.3,
            discount: 0.99,
            features,
            weights,
            state,
            action: 0,
        })
    }

    #[inline]
    fn look(&mut self, observation: &[f32]) -> ([Feature; ACTIVE], [f32; ACTIONS]) {
        let (mut state, mut values) = ([Feature::default(); ACTIVE], [0.0; ACTIONS]);
        self.features.encode(observation, &mut state);
        Linear::new(self.weights, ACTIONS).read(&state, &mut values);
        (state, values)
    }

    #[inline(always)]
    fn choose(&mut self, state: [Feature; ACTIVE], values: &[f32], rng: &mut impl Rng) -> usize {
        self.state = state;
        self.action = explore::epsilon_greedy(values, self.epsilon, rng).unwrap_or(0);
        self.action
    }

    /// What each action is worth in a state.
    pub fn values(&mut self, observation: &[f32]) -> [f32; ACTIONS] {
        self.look(observation).1
    }

    /// Chooses the first action of an episode.
    pub fn start(&mut self, observation: &[f32], rng: &mut impl Rng) -> usize {
        let (state, values) = self.look(observation);
        self.choose(state, &values, rng)
    }

    /// Says that `action` was applied in place of the one chosen.
    pub fn set_applied(&mut self, action: usize) {
        self.action = action.min(ACTIONS.saturating_sub(1));
    }

    /// Learns from the last action, which earned `reward` and led to `observation`, and chooses
    /// the next. After an episode's end, ignore that and call [`start`](Self::start).
    #[inline]
    pub fn step(
        &mut self,
        reward: f32,
        outcome: Outcome,
        observation: &[f32],
        rng: &mut impl Rng,
    ) -> usize {
        let (state, values) = self.look(observation);
        let future =
            if outcome == Outcome::Terminated { 0.0 } else { explore::best_or_least(&values) };
        // Said again here, the ones fold away, and so does the division by their norm.
        let is_binary = self.features.is_binary();
        let last = self.state.map(|last| if is_binary { Feature::on(last.index) } else { last });
        let target = reward + self.discount * future;
        Linear::new(self.weights, ACTIONS).update(&last, &[self.action], target, self.step_size);
        self.choose(state, &values, rng)
    }
}

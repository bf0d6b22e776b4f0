//! `CliffWalking-v1` and `FrozenLake-v1`. Cells are numbered row by row from the top left.

use crate::plant::{choice, goal_verdict, write};
use crate::{Channel, Interface, Kind, Parameter, Plant, Rng, Step, uniform};

#[derive(Clone, Copy)]
enum Heading {
    Up,
    Right,
    Down,
    Left,
}

/// The next cell. A move into a wall stays put.
fn walk(cell: u8, heading: Heading, rows: u8, columns: u8) -> u8 {
    let (row, column) = (cell / columns, cell % columns);
    match heading {
        Heading::Up if row > 0 => cell - columns,
        Heading::Right if column + 1 < columns => cell + 1,
        Heading::Down if row + 1 < rows => cell + columns,
        Heading::Left if column > 0 => cell - 1,
        _ => cell,
    }
}

/// Cross a 4 by 12 grid along a cliff, moving up (0), right (1), down (2) or left (3).
#[derive(Clone, Debug)]
pub struct CliffWalking {
    /// Where the walker is.
    pub cell: u8,
}

impl CliffWalking {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[Channel::discrete("cell", 48)],
        actions: &[Channel::discrete("move", 4)],
        period_us: None,
    };
    const START: u8 = 36;
    const GOAL: u8 = 47;
}

impl Default for CliffWalking {
    fn default() -> Self {
        Self { cell: Self::START }
    }
}

impl Plant for CliffWalking {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, _: &mut dyn Rng) {
        self.cell = Self::START;
    }

    fn observe(&self, observation: &mut [f32]) {
        write(observation, [self.cell.into()]);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        use Heading::{Down, Left, Right, Up};
        let next = walk(self.cell, [Up, Right, Down, Left][usize::from(choice(action, 4))], 4, 12);
        let fell = Self::START < next && next < Self::GOAL;
        self.cell = if fell { Self::START } else { next };
        Step::new(if fell { -100.0 } else { -1.0 }, self.cell == Self::GOAL)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(-13.0)
    }

    fn verdict(&self) -> Option<&'static str> {
        goal_verdict(self.cell == Self::GOAL)
    }
}

/// Cross a 4 by 4 lake with holes in it, moving left (0), down (1), right (2) or up (3).
#[derive(Clone, Debug)]
pub struct FrozenLake {
    /// Where the walker is.
    pub cell: u8,
    is_slippery: bool,
}

impl FrozenLake {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[Channel::discrete("cell", 16)],
        actions: &[Channel::discrete("move", 4)],
        period_us: None,
    };
    const GOAL: u8 = 15;

    fn is_in_hole(&self) -> bool {
        matches!(self.cell, 5 | 7 | 11 | 12)
    }
}

impl Default for FrozenLake {
    fn default() -> Self {
        Self { cell: 0, is_slippery: true }
    }
}

impl Plant for FrozenLake {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, _: &mut dyn Rng) {
        self.cell = 0;
    }

    fn observe(&self, observation: &mut [f32]) {
        write(observation, [self.cell.into()]);
    }

    fn step(&mut self, action: &[f32], rng: &mut dyn Rng) -> Step {
        use Heading::{Down, Left, Right, Up};
        let slip = if self.is_slippery { 3 + uniform(rng, 0.0, 3.0) as usize } else { 0 };
        let heading = [Left, Down, Right, Up][(usize::from(choice(action, 4)) + slip) % 4];
        self.cell = walk(self.cell, heading, 4, 4);
        let arrived = self.cell == Self::GOAL;
        Step::new(arrived.into(), arrived || self.is_in_hole())
    }

    fn time_limit(&self) -> Option<u32> {
        Some(100)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(if self.is_slippery { 0.7 } else { 1.0 })
    }

    fn verdict(&self) -> Option<&'static str> {
        if self.is_in_hole() { Some("hole") } else { goal_verdict(self.cell == Self::GOAL) }
    }

    fn parameters(&self) -> &'static [Parameter] {
        &[Parameter {
            name: "is_slippery",
            about: "whether two moves in three go to one side or the other",
            default: 1.0,
            kind: Kind::FLAG,
        }]
    }

    fn set_parameter(&mut self, _is_slippery: &str, value: f64) {
        self.is_slippery = value != 0.0;
    }
}

//! The nearest few of any number of things, in fixed memory.

/// Keeps the `N` nearest of the rows that it is offered, each of `WIDTH` numbers.
///
/// It turns a list of detections into a policy's fixed input: sorted, and padded with zeros. Use
/// the same code in a simulator and on the robot. An offer takes time in proportion to `N`.
///
/// ```
/// let mut nearest = haltere_envs::Nearest::<3, 2>::new();
/// for [x, y] in [[9.0, 0.0], [1.0, 2.0_f32]] {
///     nearest.offer(x * x + y * y, [x, y]);
/// }
/// assert_eq!(nearest.values(), [1.0, 2.0, 9.0, 0.0, 0.0, 0.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Nearest<const N: usize, const WIDTH: usize> {
    distances: [f32; N],
    rows: [[f32; WIDTH]; N],
}

impl<const N: usize, const WIDTH: usize> Default for Nearest<N, WIDTH> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize, const WIDTH: usize> Nearest<N, WIDTH> {
    /// One that has been offered nothing.
    pub const fn new() -> Self {
        Self { distances: [f32::INFINITY; N], rows: [[0.0; WIDTH]; N] }
    }

    /// Keeps `row` if it is among the nearest so far. Of equals the earlier comes first, and a
    /// distance that is NaN or infinite is never near.
    pub fn offer(&mut self, mut distance: f32, mut row: [f32; WIDTH]) {
        let slots = self.distances.iter_mut().zip(&mut self.rows);
        let offered = distance;
        for (kept_distance, kept_row) in
            slots.skip_while(|(kept, _)| **kept <= offered || offered.is_nan())
        {
            core::mem::swap(kept_distance, &mut distance);
            core::mem::swap(kept_row, &mut row);
        }
    }

    /// The rows, nearest first, and then zeros.
    pub fn values(&self) -> &[f32] {
        self.rows.as_flattened()
    }
}

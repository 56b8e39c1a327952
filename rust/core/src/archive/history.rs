//! Each new best, and when it was found.

use serde::{Deserialize, Serialize};

/// Past this length the history is thinned, so that memory stays flat.
const MAX_HISTORY: usize = 1 << 18;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Improvement {
    /// The evaluation that found it, counted from 1.
    pub nfev: u64,
    /// The iterations that were complete by then.
    pub nit: u64,
    pub value: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub entries: Vec<Improvement>,
    /// How often entries were dropped.
    pub thinnings: u64,
}

impl History {
    #[inline]
    pub(super) fn push(&mut self, improvement: Improvement) {
        if self.entries.len() >= MAX_HISTORY {
            let mut keep = false;
            self.entries.retain(|_| {
                keep = !keep;
                keep
            });
            self.thinnings += 1;
        }
        self.entries.push(improvement);
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.thinnings += 1;
    }
}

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

    /// Ends the history with an estimate, and drops the entries that it shows to have been lucky.
    pub(super) fn revise(&mut self, estimate: Improvement, sign: f64) {
        let stands = |entry: &Improvement| {
            entry.nfev < estimate.nfev && sign * entry.value > sign * estimate.value
        };
        self.entries.retain(stands);
        self.thinnings += 1;
        self.push(estimate);
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.thinnings += 1;
    }
}

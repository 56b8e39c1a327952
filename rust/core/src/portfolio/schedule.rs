//! How the budget is split into starts: short ones, which give a local search somewhere to begin,
//! and ever longer ones, which search. The numbers were tuned on BBOB and the curve fits.
//!
//! Where the variables interact, moves of one coordinate are of little use against a rugged
//! function, so in every other long start the swarm soon hands over to CMA-ES.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::budget::Allotment;
use crate::problem::{Coordinates, Score, Variable};

/// Evaluations per variable: of a short swarm, of the first long one, and of the first that hands
/// over. The last two double each time.
const SHORT: f64 = 10.0;
const LONG: f64 = 2000.0;
const HANDED_OVER: f64 = 1200.0;
/// With fewer evaluations per variable left, only short starts are made.
pub const LEAST_LONG: f64 = 300.0;
/// The share of what is left that a short swarm may take, and a long one that is to be refined.
const SHORT_SHARE: f64 = 0.5;
const LONG_SHARE: f64 = 0.85;
/// The evaluations of short starts for each of a long one: while a short one leads, otherwise, and
/// with integers, on which a local search does less from a poor start.
const SHORT_PER_LONG: [f64; 3] = [3.0, 0.5, 0.2];
/// Once more starts than this tie for the best, further short ones mostly find it again, so their
/// share falls in proportion.
const SATURATED: f64 = 4.0;
/// So many short starts come first if logarithms are worth trying.
const LEAST_FOR_LOGARITHMS: u32 = 3;
/// With constraints, restarted SQP does best for this share of the budget, up to so many
/// evaluations a variable. Tuned on CEC 2006.
const SQP_FIRST: (f64, f64) = (0.1, 500.0);
/// Changes under this share of what starts gain are polishing.
const POLISHING: f64 = 1e-12;
/// Two starts tie within this share of their cost, and this share of what a short one gains.
const TIE: (f64, f64) = (1e-10, 1e-11);
/// The first of those is at most this share of the gain and this share of the cost.
const OFFSET: (f64, f64) = (1e-7, 1e-14);
const TIE_WITH_EQUALITY: f64 = 1e-7;
/// A cost that is lower by this share belongs to another basin.
const ANOTHER_BASIN: f64 = 1e-9;
/// A gain below this share of the cost may be that of a plateau, where ties prove nothing.
const PLATEAU: f64 = 1e-10;
/// A search with no stopping rule ends when this many starts tie and none has found another minimum,
/// once they have taken so many evaluations a variable. Short starts go on for that until the last.
const UNANIMOUS: (u32, f64, f64) = (5, 600.0, 1200.0);
/// Or when this many starts tie for the best, and this many of them are long.
const MAJORITY: (u32, u32) = (4, 2);
/// An integer with fewer values than this is coarse.
const COARSE: f64 = 1e3;
/// A range this wide is taken to say little, even with no guess to compare it with.
pub const VAGUE: f64 = 1e6;
/// How much wider than its own scale a variable with no bound is searched now and then.
pub const FAR: [f64; 2] = [10.0, 1e3];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Short,
    Long,
    HandedOver,
}

/// Which starts a lane makes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    All,
    Short,
    Long,
}

/// The part of a loose box in which a start is drawn.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Reach {
    /// Round the best point, at its own scale.
    Near,
    /// All of it, and so many times its scale of a variable with no bound.
    Far(f64),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub coordinates: Coordinates,
    pub reach: Reach,
    /// Whether it descends from one uniform point. A swarm would keep choosing the broadest basin.
    pub is_blind: bool,
    /// Differences of cost below this are not worth a swarm's or CMA-ES's time.
    pub resolution: f64,
    pub allotment: Allotment,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Schedule {
    role: Role,
    /// For each `Kind`: the starts planned and ended, those that tie for the best, and the
    /// evaluations spent.
    planned: [u32; 3],
    ended: [u32; 3],
    ties: [u32; 3],
    spent: [u64; 3],
    /// Whether the variables interact, once that has been tested.
    pub interaction: Option<bool>,
    /// The best that a start has reached, and the coordinates of that start.
    best: Score,
    pub best_coordinates: Coordinates,
    /// Whether it was a short start that last found a better basin.
    short_leads: bool,
    /// The least that a short start has gained, which gives f a scale.
    least_gain: f64,
    /// An equality holds only within a tolerance, so starts then tie less closely.
    has_equality: bool,
}

impl Schedule {
    pub fn new(role: Role) -> Self {
        Self {
            role,
            planned: [0; 3],
            ended: [0; 3],
            ties: [0; 3],
            spent: [0; 3],
            interaction: None,
            best: Score::WORST,
            best_coordinates: Coordinates::Cube,
            short_leads: true,
            least_gain: f64::INFINITY,
            has_equality: false,
        }
    }

    pub fn starts(&self) -> u32 {
        self.ended.iter().sum()
    }

    fn all_ties(&self) -> u32 {
        self.ties.iter().sum()
    }

    pub fn has_planned(&self) -> bool {
        self.planned != [0; 3]
    }

    /// Whether the next start depends on a test of interaction.
    pub fn awaits_test(&self, situation: &Situation<'_>) -> bool {
        let Situation { space, options, .. } = situation;
        self.interaction.is_none()
            && (options.is_portfolio() && options.restarts())
            && space.free_dim() > 1
            && self.next_kind(situation) != Kind::Short
    }

    /// Whether a start has ended below this score by more than a tie.
    pub fn is_ahead_of(&self, score: Score) -> bool {
        Score { cost: self.best.cost + self.tolerance(score.cost), ..self.best } < score
    }

    /// Whether no start has reached another minimum, and few have given up on the way.
    fn is_unanimous(&self, situation: &Situation<'_>) -> bool {
        let ties = self.all_ties();
        situation.archive.minima.list.len() <= 1 && self.starts() - ties <= 1 + ties / 2
    }

    /// Whether more starts are unlikely to find anything better.
    pub fn agrees(&self, situation: &Situation<'_>) -> bool {
        let Situation { budget, archive, space, .. } = situation;
        let ties = self.all_ties();
        let is_long = budget.nfev as f64 >= UNANIMOUS.1 * space.free_dim() as f64;
        let is_enough = (self.is_unanimous(situation) && ties >= UNANIMOUS.0 && is_long)
            || (ties >= MAJORITY.0 && ties - self.ties[Kind::Short as usize] >= MAJORITY.1);
        is_enough
            && budget.limits.is_open
            && archive.noise.is_none()
            && self.least_gain.is_finite()
            && self.best.feasible_cost()
                <= situation.cost_to_beat() + self.tolerance(self.best.cost)
    }

    pub fn next_kind(&self, situation: &Situation<'_>) -> Kind {
        let ([short, long, handed_over], spent) = (self.ended, self.spent.map(|it| it as f64));
        let ratio = SHORT_PER_LONG
            [if self.short_leads { 0 } else { 1 + usize::from(situation.space.has_integers()) }];
        let ties = f64::from(self.all_ties());
        let has_turn = spent[0] <= ratio * (SATURATED / ties).min(1.0) * (spent[1] + spent[2])
            || is_early_with_constraints(situation)
            || (short < LEAST_FOR_LOGARITHMS && tries_logarithms(situation))
            || (situation.budget.limits.is_open
                && self.is_unanimous(situation)
                && (situation.budget.nfev as f64)
                    < UNANIMOUS.2 * situation.space.free_dim() as f64);
        let is_short = match self.role {
            _ if situation.left_per_variable() < LEAST_LONG => true,
            Role::All => has_turn,
            role => role == Role::Short,
        };
        // On integers with few values a swarm does better than CMA-ES, so two go first.
        let is_coarse = |it: &&Variable| it.integer && it.width() < COARSE;
        let coarse = situation.space.free_variables().filter(is_coarse).count();
        let head_start = 2 * u32::from(3 * coarse > situation.space.free_dim());
        if is_short && situation.options.restarts() && situation.options.refines() {
            Kind::Short
        } else if self.interaction == Some(true) && handed_over + head_start <= long {
            Kind::HandedOver
        } else {
            Kind::Long
        }
    }

    pub fn plan(&mut self, is_short: bool, situation: &mut Situation<'_>) -> Plan {
        let Situation { space, options, budget, .. } = *situation;
        let (kind, left) =
            (if is_short { Kind::Short } else { self.next_kind(situation) }, situation.left());
        let turn = self.planned[kind as usize];
        self.planned[kind as usize] += 1;
        let growth = (1u64 << turn.min(40)) as f64;
        let (length, share) = match kind {
            Kind::Short => (SHORT, SHORT_SHARE),
            Kind::Long => (LONG * growth, if options.refines() { LONG_SHARE } else { 1.0 }),
            Kind::HandedOver => (HANDED_OVER * growth, LONG_SHARE),
        };
        // Before the first evaluation, max_time says nothing of how many there will be.
        let takes_all = !options.restarts() && left < u64::MAX as f64;
        let span = if takes_all { left } else { length * space.free_dim() as f64 };
        let allot = if options.restarts() { Allotment::new } else { Allotment::leading };
        let allotment = allot(budget, span.min(share * left).max(1.0), share);
        let coordinates = self.coordinates(kind, turn, situation);
        let is_blind = kind == Kind::Short
            && !turn.is_multiple_of(4)
            && self.is_unanimous(situation)
            // On a plateau all starts tie, and one point would see nothing.
            && self.least_gain.is_finite()
            && situation.width == 1;
        let (reach, resolution) = (self.reach(kind, situation), self.resolution(0.0));
        Plan { kind, coordinates, reach, is_blind, resolution, allotment }
    }

    /// Whether a variable is better searched in its logarithm is found out by trying.
    fn coordinates(&self, kind: Kind, turn: u32, situation: &mut Situation<'_>) -> Coordinates {
        if !situation.options.is_adaptive() {
            return Coordinates::Natural;
        }
        if kind != Kind::Short || !tries_logarithms(situation) {
            return self.best_coordinates;
        }
        let bits = match turn % 4 {
            0 => u64::MAX,
            1 => return Coordinates::Cube,
            _ => situation.streams.bits(),
        };
        match situation.space.straddles_widely() {
            true if turn % 8 == 2 || (turn % 8 < 4 && situation.scales(None).is_loose()) => {
                Coordinates::Magnitudes(bits)
            }
            _ if turn % 8 == 7 => Coordinates::Magnitudes(u64::MAX),
            _ => Coordinates::LogCube(bits),
        }
    }

    /// The user's bounds are trusted more if they are ordinary, and the known points more if not.
    fn reach(&self, kind: Kind, situation: &Situation<'_>) -> Reach {
        let [short, long, handed_over] = self.planned;
        let turn = if kind == Kind::Short { short } else { long + handed_over };
        let is_vague = |it: &Variable| {
            it.is_unbounded
                || it.width() > VAGUE
                || (it.is_very_wide() && situation.archive.guess.is_some())
        };
        let is_far = match situation.space.free_variables().any(is_vague) {
            true => turn % 3 == 0,
            false => turn % 3 != 0,
        };
        if is_far { Reach::Far(FAR[(turn / 6 % 2) as usize]) } else { Reach::Near }
    }

    /// The least change of cost that is more than polishing, for a search that has gained so much.
    /// Near a cost of zero there is no other limit to the digits that a solver can spend time on.
    pub fn resolution(&self, gain: f64) -> f64 {
        // A gain from far out in a wide box says nothing of the scale near the optimum.
        POLISHING * gain.max(self.usual_gain()).min(1.0)
    }

    /// Zero until a short start has gained anything.
    fn usual_gain(&self) -> f64 {
        if self.least_gain.is_finite() { self.least_gain } else { 0.0 }
    }

    fn tolerance(&self, cost: f64) -> f64 {
        let gain = self.usual_gain();
        if self.has_equality {
            return TIE_WITH_EQUALITY * (cost.abs() + gain);
        }
        // A cost far above the gain is mostly an offset, which only rounding makes matter.
        (TIE.0 * cost.abs()).min(OFFSET.0 * gain + OFFSET.1 * cost.abs()) + TIE.1 * gain
    }

    /// Notes the end of a start: what it reached, what its local search gained, and what it spent.
    pub fn finish(
        &mut self,
        plan: &Plan,
        score: Score,
        gain: f64,
        spent: u64,
        situation: &Situation<'_>,
    ) {
        let kind = plan.kind as usize;
        // A start of nothing but repeats must count too, or its kind would come up for ever.
        self.spent[kind] += spent.max(1);
        self.ended[kind] += 1;
        if plan.kind == Kind::Short && gain > PLATEAU * score.cost.abs() {
            self.least_gain = self.least_gain.min(gain);
        }
        self.has_equality = situation.outputs.equalities().any(|is_equality| is_equality);
        let tolerance = self.tolerance(score.cost);
        if (Score { cost: score.cost + tolerance, ..score }) < self.best {
            self.ties = [0; 3];
        }
        // A start stops polishing once it is level with the best, at the scale of its own gain.
        let level = self.best.feasible_cost() + tolerance.max(self.resolution(gain));
        if score.is_feasible() && score.cost <= level {
            self.ties[kind] += 1;
        }
        if (Score { cost: score.cost + tolerance.max(ANOTHER_BASIN * score.cost.abs()), ..score })
            < self.best
        {
            self.short_leads = plan.kind == Kind::Short;
        }
        if score < self.best {
            self.best = score;
            self.best_coordinates = match plan.coordinates {
                // Round zero, a window at the best point's own scale does better.
                Coordinates::Magnitudes(bits) if situation.space.straddles_widely() => {
                    Coordinates::LogCube(bits)
                }
                coordinates => coordinates,
            };
        }
    }
}

fn tries_logarithms(Situation { space, options, .. }: &Situation<'_>) -> bool {
    options.is_adaptive() && Coordinates::Magnitudes(u64::MAX).bend(space)
}

fn is_early_with_constraints(Situation { space, outputs, budget, .. }: &Situation<'_>) -> bool {
    outputs.is_constrained()
        && budget.share() < SQP_FIRST.0
        && (budget.nfev as f64) < SQP_FIRST.1 * space.free_dim() as f64
}

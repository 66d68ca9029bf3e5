//! The final condition of a litmus test: a quantifier, and a proposition about final values.

/// The keyword of a test's final condition: how many final states should satisfy its proposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// `exists`: at least one final state satisfies the proposition.
    Exists,
    /// `~exists`: no final state satisfies the proposition.
    NotExists,
    /// `forall`: every final state satisfies the proposition.
    ForAll,
}

/// A formula over a final state. Each `usize` is an index into `Test::locations`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proposition {
    /// The location has this value.
    Is(usize, i128),
    /// The two locations have the same value.
    Same(usize, usize),
    Not(Box<Self>),
    /// A conjunction: every part holds.
    All(Vec<Self>),
    /// A disjunction: at least one part holds.
    Any(Vec<Self>),
}

impl Proposition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    /// Evaluates the formula. `value` gives the final value of a location, by its index.
    pub fn holds(&self, value: &impl Fn(usize) -> i128) -> bool {
        match self {
            Self::Is(location, wanted) => value(*location) == *wanted,
            Self::Same(a, b) => value(*a) == value(*b),
            Self::Not(inner) => !inner.holds(value),
            Self::All(parts) => parts.iter().all(|part| part.holds(value)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(value)),
        }
    }

    /// Appends the index of each location that the formula names.
    pub fn collect_locations(&self, locations: &mut Vec<usize>) {
        match self {
            Self::Is(location, _) => locations.push(*location),
            Self::Same(a, b) => locations.extend([a, b]),
            Self::Not(inner) => inner.collect_locations(locations),
            Self::All(parts) | Self::Any(parts) => parts
                .iter()
                .for_each(|part| part.collect_locations(locations)),
        }
    }
}

impl Quantifier {
    /// Whether this is `exists` or `~exists`, and not `forall`.
    pub fn is_existential(self) -> bool {
        self != Self::ForAll
    }

    /// Whether the condition holds, given how many states meet its proposition and how many do not.
    pub fn holds(self, positive: u64, negative: u64) -> bool {
        match self {
            Self::Exists => positive > 0,
            Self::NotExists => positive == 0,
            Self::ForAll => negative == 0,
        }
    }
}

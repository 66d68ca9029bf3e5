//! A reference checker: tries the ISA manual's definition of RVWMO on every order of the accesses.

use std::collections::BTreeMap;

use crate::rvwmo::byte_mask::{byte_indices, shift_into_doubleword};
use crate::rvwmo::ppo::{Pair, Source};
use crate::rvwmo::{Access, AccessKind, EventId, Execution, Rule};

/// Whether some order of the accesses satisfies the ppo `rules` and RVWMO's axioms.
pub fn allows(execution: &Execution, rules: &[Rule]) -> bool {
    let accesses: Vec<_> = execution.accesses().collect();
    let mut search = Search {
        execution,
        rules,
        accesses,
        must_follow: Vec::new(),
        order: Vec::new(),
    };
    // Precompute the ppo edges that do not depend on reads' sources, to prune permutations early.
    search.must_follow = (0..search.accesses.len())
        .map(|b| search.preserved(b, &|_, _| None))
        .collect();
    search.extend(0)
}

/// The state of trying every permutation of an execution's accesses as its global memory order.
struct Search<'a> {
    /// The harts' memory accesses, fences and dependencies that the checker judges.
    execution: &'a Execution,
    /// The rules of preserved program order that are in force.
    rules: &'a [Rule],
    accesses: Vec<(EventId, &'a Access)>,
    /// For each access, the bit set of the accesses that ppo always puts before it.
    must_follow: Vec<u32>,
    /// The permutation so far, as indices into `accesses`.
    order: Vec<usize>,
}

impl Search<'_> {
    /// The set of accesses that preserved program order puts before `later`.
    fn preserved(&self, later: usize, source: &dyn Fn(EventId, usize) -> Option<Source>) -> u32 {
        let EventId { hart, index: b } = self.accesses[later].0;
        let events = &self.execution.harts[hart];
        let ordered = |&earlier: &usize| {
            let id = self.accesses[earlier].0;
            id.hart == hart
                && self.rules.iter().any(|rule| {
                    rule.orders(&Pair {
                        events,
                        hart,
                        a: id.index,
                        b,
                        source,
                    })
                })
        };
        (0..later).filter(ordered).map(|earlier| 1 << earlier).sum()
    }

    /// Whether `order` can be completed to a legal one. `placed` is the bit set of its accesses.
    fn extend(&mut self, placed: u32) -> bool {
        if self.order.len() == self.accesses.len() {
            return self.is_legal();
        }
        (0..self.accesses.len()).any(|next| {
            if placed >> next & 1 == 1
                || self.must_follow[next] & !placed != 0
                || !self.may_read(next, placed)
            {
                return false;
            }
            self.order.push(next);
            let found = self.extend(placed | 1 << next);
            self.order.pop();
            found
        })
    }

    /// False if the read cannot be placed next: memory lacks its value, and no earlier store of its
    /// hart is still pending. This only prunes the search.
    fn may_read(&self, reader: usize, placed: u32) -> bool {
        let (id, access) = self.accesses[reader];
        byte_indices(access.known_mask()).all(|byte_index| {
            let address = access.address & !7 | byte_index as u64;
            let pending = |own: usize| {
                self.accesses[own].0.hart == id.hart
                    && placed >> own & 1 == 0
                    && self.writes(own, address)
            };
            let latest = self
                .order
                .iter()
                .copied()
                .rfind(|&store| self.writes(store, address));
            (0..reader).any(pending)
                || self.byte(latest, address) == byte_of(access, access.read, address)
        })
    }

    /// Whether the access with the index `store` writes the byte at `address`.
    fn writes(&self, store: usize, address: u64) -> bool {
        let access = self.accesses[store].1;
        access.kind.writes()
            && (access.address..access.address + u64::from(access.size)).contains(&address)
    }

    /// The byte that `store` wrote at `address`, or the initial byte for `None`.
    fn byte(&self, store: Option<usize>, address: u64) -> u8 {
        let written = store
            .map(|store| self.accesses[store].1)
            .map(|access| byte_of(access, access.written, address));
        written.unwrap_or_else(|| self.execution.initial_byte(address))
    }

    /// Whether the complete `order` gives the final values, and satisfies the axioms and ppo.
    fn is_legal(&self) -> bool {
        let position = |access: usize| {
            self.order
                .iter()
                .position(|&other| other == access)
                .unwrap()
        };
        let latest = |address, eligible: &dyn Fn(usize) -> bool| {
            self.order
                .iter()
                .copied()
                .rfind(|&store| self.writes(store, address) && eligible(store))
        };
        let finals_hold = self.execution.final_values.iter().all(|bytes| {
            (bytes.address..bytes.address + u64::from(bytes.size)).all(|address| {
                Some(self.byte(latest(address, &|_| true), address)) == bytes.byte(address)
            })
        });
        if !finals_hold {
            return false;
        }
        let mut sources = BTreeMap::new();
        for (reader, &(id, access)) in self.accesses.iter().enumerate() {
            let same_hart = |other: usize| self.accesses[other].0.hart == id.hart;
            let kind = |other: usize| self.accesses[other].1.kind;
            let paired = (reader + 1..self.accesses.len())
                .find(|&other| {
                    same_hart(other)
                        && matches!(
                            kind(other),
                            AccessKind::LoadReserved | AccessKind::StoreConditional
                        )
                })
                .filter(|&other| {
                    access.kind == AccessKind::LoadReserved
                        && kind(other) == AccessKind::StoreConditional
                });
            for byte_index in byte_indices(access.known_mask()) {
                let address = access.address & !7 | byte_index as u64;
                // The load value axiom.
                let source = latest(address, &|store| {
                    position(store) < position(reader) || (same_hart(store) && store < reader)
                });
                if self.byte(source, address) != byte_of(access, access.read, address) {
                    return false;
                }
                // The atomicity axiom.
                if let Some(sc) = paired {
                    let after = source.map(position);
                    let intrudes = |store| {
                        !same_hart(store)
                            && Some(position(store)) > after
                            && position(store) < position(sc)
                    };
                    if after > Some(position(sc)) || latest(address, &intrudes).is_some() {
                        return false;
                    }
                }
                sources.insert(
                    (id, byte_index),
                    source.map_or(Source::Initial, |store| {
                        Source::Store(self.accesses[store].0)
                    }),
                );
            }
        }
        let mut placed = 0;
        self.order.iter().all(|&access| {
            placed |= 1 << access;
            self.preserved(access, &|id, byte_index| {
                sources.get(&(id, byte_index)).copied()
            }) & !placed
                == 0
        })
    }
}

/// The byte at `address` of `value`, which `access` read or wrote.
fn byte_of(access: &Access, value: u64, address: u64) -> u8 {
    (shift_into_doubleword(access.address, value) >> (8 * (address % 8))) as u8
}

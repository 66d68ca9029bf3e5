//! What follows the code: the places to show, a filter, and the condition.

use super::*;

const MAX_PLACES: usize = 1024;
const MAX_NESTING: usize = 256;

impl Parser<'_> {
    pub(super) fn ending(&mut self) -> Result<(), Malformed> {
        let mut shown = Vec::new();
        loop {
            if self.scanner.eat_keyword("locations") {
                self.scanner.expect("[")?;
                while !self.scanner.eat("]") {
                    shown.extend(self.places()?);
                    self.scanner.eat("*");
                    self.scanner.eat(";");
                }
            } else if self.scanner.eat_keyword("filter") {
                self.test.filter = self.proposition(0)?;
            } else if !self.scanner.eat(";") {
                break;
            }
        }
        if !self.scanner.rest().is_empty() {
            let negated = self.scanner.eat("~") || self.scanner.eat_keyword("not");
            self.test.quantifier = match (negated, self.scanner.eat_keyword("exists")) {
                (false, true) => Quantifier::Exists,
                (true, true) => Quantifier::NotExists,
                (false, false) if self.scanner.eat_keyword("forall") => Quantifier::ForAll,
                _ => return Err(self.scanner.unexpected("`exists`, `~exists` or `forall`")),
            };
            self.test.condition = self.proposition(0)?;
            self.scanner.eat(";");
        }
        // herd keeps options for its pictures between `<<` and `>>`.
        if !self.scanner.rest().is_empty() && !self.scanner.eat("<<") {
            return Err(self.scanner.unexpected("the end of the test"));
        }
        self.test.condition.collect_places(&mut shown);
        shown.sort_unstable();
        shown.dedup();
        shown.sort_by_key(|&place| match self.test.places[place] {
            Place::Register { thread, register } => (None, thread, register.index()),
            Place::Memory { variable, element } => {
                (Some(&self.test.variables[variable].name), 0, element)
            }
        });
        self.test.shown = shown;
        Ok(())
    }

    /// A register, a variable, an element, or all elements of an array.
    fn places(&mut self) -> Result<Vec<usize>, Malformed> {
        let places = if let Some((thread, register)) = self.register()? {
            vec![Place::Register { thread, register }]
        } else {
            let bracketed = self.scanner.eat("[");
            let variable = self.variable()?;
            let elements = self
                .element(variable)?
                .map_or(0..self.test.variables[variable].initial.len(), |one| {
                    one..one + 1
                });
            if bracketed {
                self.scanner.expect("]")?;
            }
            elements
                .map(|element| Place::Memory { variable, element })
                .collect()
        };
        let known = &mut self.test.places;
        let number = |place| {
            known
                .iter()
                .position(|&other| other == place)
                .unwrap_or_else(|| {
                    known.push(place);
                    known.len() - 1
                })
        };
        let numbers = places.into_iter().map(number).collect();
        if known.len() > MAX_PLACES {
            return Err(self
                .scanner
                .error(format!("a test may observe {MAX_PLACES} places")));
        }
        Ok(numbers)
    }

    fn proposition(&mut self, depth: usize) -> Result<Proposition, Malformed> {
        let mut any = Vec::new();
        while any.is_empty() || self.scanner.eat("\\/") || self.scanner.eat("||") {
            let mut all = Vec::new();
            while all.is_empty() || self.scanner.eat("/\\") || self.scanner.eat("&&") {
                all.push(self.term(depth)?);
            }
            any.push(if all.len() == 1 {
                all.remove(0)
            } else {
                Proposition::All(all)
            });
        }
        let premise = if any.len() == 1 {
            any.remove(0)
        } else {
            Proposition::Any(any)
        };
        if !self.scanner.eat("=>") {
            return Ok(premise);
        }
        Ok(Proposition::Any(vec![
            Proposition::Not(premise.into()),
            self.proposition(depth + 1)?,
        ]))
    }

    fn term(&mut self, depth: usize) -> Result<Proposition, Malformed> {
        if depth > MAX_NESTING {
            return Err(self
                .scanner
                .error(format!("the condition is nested over {MAX_NESTING} deep")));
        }
        if self.scanner.eat("~") || self.scanner.eat_keyword("not") {
            Ok(Proposition::Not(self.term(depth + 1)?.into()))
        } else if self.scanner.eat("(") {
            let inner = self.proposition(depth + 1)?;
            self.scanner.expect(")").map(|()| inner)
        } else if self.scanner.eat_keyword("true") {
            Ok(Proposition::TRUE)
        } else if self.scanner.eat_keyword("false") {
            Ok(Proposition::FALSE)
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Result<Proposition, Malformed> {
        let places = self.places()?;
        let negated = self.scanner.eat("!=") || self.scanner.eat("<>");
        if !negated && !self.scanner.eat("==") {
            self.scanner.expect("=")?;
        }
        let start = self.scanner;
        let against_place = self.scanner.eat("[") || matches!(self.register(), Ok(Some(_)));
        self.scanner = start;
        let mut parts: Vec<_> = if against_place {
            places
                .iter()
                .zip(self.places()?)
                .map(|(&a, b)| Proposition::Same(a, b))
                .collect()
        } else {
            let values = self.values(places.len())?;
            let typed = |place: usize, bits| self.test.type_of(self.test.places[place]).value(bits);
            places
                .iter()
                .zip(values)
                .map(|(&place, bits)| Proposition::Is(place, typed(place, bits)))
                .collect()
        };
        if parts.len() != places.len() {
            return Err(self
                .scanner
                .error(format!("the array needs {} values in braces", places.len())));
        }
        let equal = if parts.len() == 1 {
            parts.remove(0)
        } else {
            Proposition::All(parts)
        };
        Ok(if negated {
            Proposition::Not(equal.into())
        } else {
            equal
        })
    }
}

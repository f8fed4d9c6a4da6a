//! Which bytes of a stream have been seen.

use std::collections::BTreeMap;

use super::Span;

/// A set of offsets. Segments in order only lengthen `highest`, so they cost no allocation.
#[derive(Default)]
pub struct Coverage {
    highest: Span,
    /// The start and end of each run below `highest`. No two runs touch.
    lower: BTreeMap<i64, i64>,
}

impl Coverage {
    /// Adds `span`, and returns how many of its bytes are new.
    pub fn add(&mut self, span: Span) -> i64 {
        let size = span.end - span.start;
        if size <= 0 {
            return 0;
        }
        if self.highest.is_empty() {
            self.highest = span;
            return size;
        }
        if span.start == self.highest.end {
            self.highest.end = span.end;
            return size;
        }
        self.lower.insert(self.highest.start, self.highest.end);
        let (mut joined, mut new) = (span.clone(), size);
        while let Some((&start, &end)) = self.lower.range(..=span.end).next_back()
            && end >= span.start
        {
            self.lower.remove(&start);
            new -= end.min(span.end) - start.max(span.start);
            joined = joined.start.min(start)..joined.end.max(end);
        }
        self.lower.insert(joined.start, joined.end);
        self.highest = self.lower.pop_last().map_or(joined, |(start, end)| start..end);
        new
    }

    pub fn contains(&self, span: &Span) -> bool {
        self.end_of_run(span.start).is_some_and(|end| end >= span.end)
    }

    /// The first offset from `start` on that has not been seen.
    pub fn reach_from(&self, start: i64) -> i64 {
        self.end_of_run(start).map_or(start, |end| end.max(start))
    }

    /// Of the last run that begins at or before `offset`.
    fn end_of_run(&self, offset: i64) -> Option<i64> {
        if offset >= self.highest.start {
            return Some(self.highest.end);
        }
        self.lower.range(..=offset).next_back().map(|(_, end)| *end)
    }
}

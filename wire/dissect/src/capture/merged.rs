//! Several captures as one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::{Frame, Reader};

/// Yields the readers' frames by time; of two equal times, the earlier reader's first.
pub struct Merged<C> {
    readers: Vec<Reader>,
    clock: C,
    heads: BinaryHeap<Reverse<(i64, usize)>>,
    started: bool,
}

impl<C: Fn(usize, i64) -> i64> Merged<C> {
    /// `clock` takes a reader's index and a time on its clock to the common time.
    pub fn new(mut readers: Vec<Reader>, clock: C) -> Self {
        let heads = (readers.iter_mut().enumerate())
            .filter_map(|(index, reader)| Some(Reverse((clock(index, reader.advance()?), index))))
            .collect();
        Self { readers, clock, heads, started: false }
    }

    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        self.next_with_secrets(|_| {})
    }

    /// `learn` first gets any key log that the files hold before the frame.
    #[inline(always)]
    pub fn next_with_secrets(&mut self, mut learn: impl FnMut(&[u8])) -> Option<Frame<'_>> {
        if std::mem::replace(&mut self.started, true) {
            let mut head = self.heads.peek_mut()?;
            let Reverse((_, index)) = *head;
            match self.readers[index].advance() {
                Some(time) => *head = Reverse(((self.clock)(index, time), index)),
                None => drop(PeekMut::pop(head)),
            }
            self.readers[index].tell(&mut learn);
        } else {
            self.readers.iter_mut().for_each(|reader| reader.tell(&mut learn));
        }
        let &Reverse((time, index)) = self.heads.peek()?;
        Some(Frame { time, ..self.readers[index].frame() })
    }

    pub fn readers(&self) -> &[Reader] {
        &self.readers
    }
}

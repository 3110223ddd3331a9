//! Copies originals out of an image.
//!
//! Objects may form cycles, so a copy is first a *shell*: a block with a header, whose address other copies can hold. Its
//! payload and slots are written when its turn comes, and nothing reads them until every shell has been finished.

use std::collections::hash_map::Entry;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::survey::Survey;
use super::{Index, kinds};
use crate::class::{Classes, flags};
use crate::heap::object::{Header, marks};
use crate::heap::summary::Summary;
use crate::heap::{count, pages, weak};
use crate::prelude::*;
use crate::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8};
use crate::thread::{OwnedKind, current};
use crate::{Raw, WeakRef};

/// An interpreter's copy of a `LISTED` original.
struct Listed {
    copy: *mut Header,
    /// How many references to the original have yet to be copied. While there are any, the entry owns a reference.
    /// So the copy lives as long as it would if everything had been copied at once.
    wanted: u32,
}

/// What one interpreter has copied.
#[derive(Default)]
pub(super) struct Copies {
    listed: HashMap<*mut Header, Listed>,
    /// The originals and the shells of the batch that is being copied.
    batch: Vec<(*mut Header, *mut Header)>,
    /// The shell that is being finished.
    holder: *mut Header,
    /// Whether a dict's entries are copied at once, and not deferred.
    pub is_eager: bool,
    pub is_complete: bool,
}

// SAFETY: the copies are published, and only attached threads of their interpreter use the pointers.
unsafe impl Send for Copies {}

impl Copies {
    /// Forgets the copies, and returns the references that were kept.
    pub fn finish(&mut self) -> Vec<Value> {
        self.is_complete = true;
        let kept = std::mem::take(&mut self.listed).into_values().filter(|listed| listed.wanted > 0);
        // SAFETY: an entry that is still wanted owns a reference.
        kept.map(|listed| unsafe { Value::from_header(listed.copy) }).collect()
    }
}

enum Mode<'a> {
    /// A dry run, which notes what each object would ask for.
    Surveying(&'a mut Survey),
    Copying(&'a Index, &'a mut Copies),
}

/// Gives the values for a copy of an object: see [`Trace::copy_with`].
pub struct Copier<'a>(Mode<'a>);

/// The result of a copy that the survey has tried already.
pub(super) fn surveyed<T>(copy: Copied<T>) -> T {
    copy.expect("an image has only objects that can be copied")
}

impl<'a> Copier<'a> {
    pub(super) fn surveying(survey: &'a mut Survey) -> Copier<'a> {
        Copier(Mode::Surveying(survey))
    }

    /// The thread that will own the copy.
    pub fn thread(&self) -> &Thread {
        current()
    }

    /// The value to hold in place of `value`. It may be a shell.
    #[inline]
    pub(crate) fn copy(&mut self, value: &Value) -> Value {
        let Some(header) = value.header() else { return value.clone() };
        match &mut self.0 {
            Mode::Surveying(survey) => {
                survey.note(value);
                value.clone()
            }
            Mode::Copying(..) if header.generation.load(Relaxed) < kinds::SINGLE => value.clone(),
            // SAFETY: the object is an original, and `take_reference` gives a reference that the caller owns.
            Mode::Copying(index, copies) => unsafe {
                Value::from_header(take_reference(value.raw().header(), index, copies))
            },
        }
    }

    /// Like `copy`, for bits that may be empty. The caller owns the result.
    ///
    /// # Safety
    /// The bits must be empty, or a reference that the object being copied owns.
    #[inline]
    pub unsafe fn copy_raw(&mut self, raw: Raw) -> Raw {
        // SAFETY: the caller's promise.
        if raw.is_object() { self.copy(&*unsafe { raw.borrow() }).into_raw() } else { raw }
    }

    /// The object itself, for a holder that cannot use a copy of it. Freezing fails unless it can be shared.
    pub fn share<T>(&mut self, object: &Ref<T>) -> Ref<T> {
        if let Mode::Surveying(survey) = &mut self.0 {
            survey.require_shared(object.as_value());
        }
        object.clone()
    }

    /// The object that is being copied, or its shell. The bits are uncounted.
    pub fn holder(&self) -> Raw {
        match &self.0 {
            Mode::Surveying(_) => Raw::EMPTY,
            // SAFETY: the shell is allocated, and the value is not dropped.
            Mode::Copying(_, copies) => unsafe { Value::from_header(copies.holder).into_raw() },
        }
    }

    /// If this is a survey, notes the dict's entries and returns true.
    pub(crate) fn survey_dict(&mut self, dict: &Dict) -> bool {
        let Mode::Surveying(survey) = &mut self.0 else { return false };
        survey.note_dict(dict);
        true
    }

    /// The original dict with this number.
    pub(crate) fn dict(&self, number: u32) -> &'a Dict {
        let Mode::Copying(index, _) = &self.0 else { unreachable!("a survey defers nothing") };
        // SAFETY: the image keeps its dicts.
        unsafe { &*index.dicts[number as usize] }
    }

    pub(crate) fn is_eager(&self) -> bool {
        matches!(&self.0, Mode::Copying(_, copies) if copies.is_eager)
    }

    /// Copies a `LISTED` original that no reference has led to, unless it has been copied before.
    pub(super) fn ensure(&mut self, original: *mut Header) {
        if let Mode::Copying(index, copies) = &mut self.0
            && !copies.is_complete
        {
            // SAFETY: the index lists only originals.
            unsafe { listed(original, index, copies) };
        }
    }

    /// Copies the class, the payload and the slots of an object into `shell`. A survey passes null, and the copies are dropped.
    ///
    /// # Safety
    /// `original` must be valid and unchanging, and `shell` must be null or come from `new_shell` for it.
    pub(super) unsafe fn copy_contents(&mut self, original: *mut Header, shell: *mut Header) -> Copied<()> {
        // SAFETY: a shell has its original's size and layout, so each part lies at the same offset in both.
        unsafe {
            let copy_word = |copier: &mut Self, word: *const Raw| match copier.copy_raw(*word) {
                copy if shell.is_null() => copy.release(),
                copy => shell.byte_offset(word.byte_offset_from(original)).cast::<Raw>().write(copy),
            };
            let (class, this) = ((*original).class(), std::mem::ManuallyDrop::new(Value::from_header(original)));
            if class.layout.item_size == 0 {
                (class.layout.copy)(original, shell, self)?;
            } else if !shell.is_null() {
                let size = slots_offset(original) - size_of::<Header>();
                shell.add(1).cast::<u8>().copy_from_nonoverlapping(original.add(1).cast(), size);
                if let Some(text) = this.downcast::<Str>() {
                    let summary = Summary::counted(text.char_count(), text.as_bytes().len());
                    (&raw mut (*shell.add(1).cast::<Str>()).summary).write(summary);
                }
            }
            let items = this.downcast::<Tuple>().map_or(&[][..], |tuple| tuple.items());
            items.iter().for_each(|item| copy_word(self, ptr::from_ref(item).cast()));
            Header::slots(original).iter().for_each(|slot| copy_word(self, ptr::from_ref(slot).cast()));
            if class.is_heap_class() {
                let class = self.copy(class.as_object().as_value());
                if !shell.is_null() {
                    (*shell).class.store(class.into_raw().header().cast(), Relaxed);
                }
            }
            Ok(())
        }
    }
}

/// # Safety
/// The object must be valid.
unsafe fn slots_offset(header: *const Header) -> usize {
    // SAFETY: the last word of a payload that has items is their number.
    unsafe {
        let layout = &(*header).class().layout;
        let end = size_of::<Header>() + layout.payload_size as usize;
        let count = if layout.item_size == 0 { 0 } else { header.byte_add(end).cast::<usize>().sub(1).read() };
        end + (count * usize::from(layout.item_size)).next_multiple_of(8)
    }
}

/// Where a copy keeps its id: after its slots, and after a word for the zero that may follow its bytes.
///
/// # Safety
/// The object must be valid.
unsafe fn id_offset(header: *const Header) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        slots_offset(header) + 8 * (Header::slots(header).len() + usize::from((*header).class().layout.item_size == 1))
    }
}

/// The id of a copy, which is its original's. Under the checker, `NUMBERED` means something else, and the id is the address.
#[cold]
pub(crate) fn original_id(object: &Value) -> usize {
    let header = object.raw().header();
    // SAFETY: where objects get no serial numbers, only `new_shell` sets the mark.
    current()
        .world()
        .identities
        .get()
        .map_or_else(|| unsafe { *header.byte_add(id_offset(header)).cast() }, |_| header.addr())
}

/// Allocates a shell with one reference, and adds it to the batch.
///
/// # Safety
/// The object must be an original.
unsafe fn new_shell(original: *mut Header, batch: &mut Vec<(*mut Header, *mut Header)>) -> *mut Header {
    // SAFETY: the block has room for all that the original has, and for the id.
    unsafe {
        let (from, id_at) = (&*original, id_offset(original));
        let shell =
            pages::allocate_regardless(id_at + 8, from.class().has_flag(flags::TRACKED)).cast::<Header>().as_ptr();
        let large = if id_at + 8 > pages::LARGEST_BLOCK { marks::LARGE } else { 0 };
        if from.class().layout.item_size == 1 {
            shell.byte_add(id_at - 8).cast::<usize>().write(0);
        }
        shell.byte_add(id_at).cast::<usize>().write(std::mem::ManuallyDrop::new(Value::from_header(original)).id());
        shell.write(Header {
            count: AtomicI32::new(1),
            marks: AtomicU8::new(marks::NUMBERED | large | from.marks.load(Relaxed) & marks::FINALIZED),
            generation: AtomicU8::new(0),
            slot_count: from.slot_count,
            filled: AtomicU8::new(from.filled.load(Relaxed)),
            class: AtomicPtr::new(from.class.load(Relaxed)),
        });
        if from.class().has_finalizer() {
            let kind = if from.class().is_heap_class() { OwnedKind::Instance } else { OwnedKind::Native };
            current().record_owner(shell.addr(), kind);
        }
        batch.push((original, shell));
        shell
    }
}

/// # Safety
/// The object must be a `LISTED` original.
unsafe fn listed<'a>(original: *mut Header, index: &Index, copies: &'a mut Copies) -> &'a mut Listed {
    match copies.listed.entry(original) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            // SAFETY: the caller's promise.
            let copy = unsafe { new_shell(original, &mut copies.batch) };
            place.insert(Listed { copy, wanted: index.referrers[&original] })
        }
    }
}

/// A reference to the copy of an original, in place of one of the references that the survey counted.
///
/// # Safety
/// The object must be an original.
unsafe fn take_reference(original: *mut Header, index: &Index, copies: &mut Copies) -> *mut Header {
    // SAFETY: an entry that is still wanted keeps its copy alive.
    unsafe {
        if (*original).generation.load(Relaxed) == kinds::SINGLE {
            return new_shell(original, &mut copies.batch);
        }
        let listed = listed(original, index, copies);
        listed.wanted = listed.wanted.checked_sub(1).expect("the survey counted every reference");
        if listed.wanted > 0 {
            std::mem::forget(count::revive(listed.copy));
        }
        listed.copy
    }
}

/// Unwinding would drop shells, which is not safe.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// Runs `start`, finishes every shell that this leads to, and publishes them.
pub(super) fn run<R>(index: &Index, copies: &mut Copies, start: impl FnOnce(&mut Copier<'_>) -> R) -> R {
    let guard = AbortOnPanic;
    let result = start(&mut Copier(Mode::Copying(index, copies)));
    let (mut classes, mut weak_references) = (Vec::new(), Vec::new());
    // SAFETY: each pair is an original and its shell. No reference is dropped meanwhile, so every shell stays allocated, and
    // only the first loop sees one that is unfinished.
    unsafe {
        let borrow = |header: *mut Header| std::mem::ManuallyDrop::new(Value::from_header(header));
        let mut next = 0;
        while let Some(&(original, shell)) = copies.batch.get(next) {
            (next, copies.holder) = (next + 1, shell);
            let mut copier = Copier(Mode::Copying(index, copies));
            surveyed(copier.copy_contents(original, shell));
            // A target and its weak references are copied together, so that the target cannot die without clearing them.
            if (*original).has(marks::HAS_WEAK_REFERENCES) {
                index.weak_references.get(&original).into_iter().flatten().for_each(|weak| copier.ensure(*weak));
            }
            if let Some(class) = borrow(original).downcast::<Type>() {
                classes.push((shell, ptr::from_ref::<Type>(class)));
            } else if let Some(weak) = borrow(original).downcast::<WeakRef>() {
                let (target, place) = weak::peek_target(weak);
                // A target that is mortal was reached only by the host, and is not part of the image.
                if !target.is_null() && (*target).count.load(Relaxed) == count::IMMORTAL {
                    let is_original = (*target).generation.load(Relaxed) == kinds::LISTED;
                    let target = if is_original { listed(target, index, copies).copy } else { target };
                    weak_references.push((place, shell, target));
                }
            }
        }
        let as_class = |shell: *mut Header| std::mem::ManuallyDrop::new(Ref::<Type>::from_static(shell.cast()));
        classes.iter().for_each(|(shell, _)| Classes::introduce_copy(&as_class(*shell)));
        weak_references.sort_unstable();
        weak_references.into_iter().for_each(|(_, reference, target)| weak::link_copy(reference, target));
        for (_, shell) in copies.batch.drain(..) {
            if !(*shell).is_shared() {
                borrow(shell).publish_unchecked();
            }
        }
        classes
            .into_iter()
            .for_each(|(shell, original)| current().world().classes.adopt_copy(&as_class(shell), &*original));
    }
    std::mem::forget(guard);
    result
}

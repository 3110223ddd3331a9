//! Turns a profile into Cranelift's IR, in one pass over the instructions that have run.
//!
//! The translator interprets the bytecode abstractly: it tracks where each register's value is, what it may be, and
//! whether it is counted. Frames are written only at an *escape*, which is anything that can run Python code, raise or
//! poll, and at an *exit* to the interpreter.
//!
//! An instruction's *fast path* has its guards first, and changes no register until the last has passed. So on a *miss*
//! the instruction can start afresh: in the next case, in the interpreter's form, or after an exit.

mod arithmetic;
mod attributes;
mod branches;
mod calls;
mod containers;
mod counts;
mod dicts;
mod exits;
mod frames;
mod general;
mod guards;
mod loops;
mod merge;
mod natives;
mod protocols;
mod references;
mod returns;
mod slices;
mod state;
mod variables;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use cranelift_codegen::ir::{Block, Function};
use cranelift_codegen::isa::CallConv;
use pyweft_compiler::bytecode::{Code, Instr, LocalKind, flags};
use pyweft_profile::{Cause, Classes, Exit, Helpers, Job, Kinds, Layout, Options, Profile, ReturnTo, Shape, Site};

use self::exits::Tails;
use self::loops::Head;
use self::state::{Edge, Frame, Held, Proof, Register, State};
use crate::analysis::Analysis;
use crate::emitter::{Emitter, Word};

/// Cranelift takes longer for each instruction as a function grows, so no more than these are compiled.
const MOST_COMPILED: usize = 1500;
/// Cranelift needs about 700 bytes for each instruction of IR, so a unit with more than these is refused.
const MOST_IR: usize = 20_000;
/// A unit of up to this many instructions repeats two helpers' fast paths. In a longer one they take too long to compile.
const LONGEST_EXPANDED: usize = 120;

/// The current block has ended in a miss.
struct Missed;

type Emit<T = ()> = Result<T, Missed>;

/// Code, and what has been seen of it.
struct Body {
    profile: Arc<Profile>,
    sites: Vec<Site>,
}

impl Body {
    fn code(&self) -> &Code {
        &self.profile.code.bytecode
    }

    fn run_count(&self) -> usize {
        self.sites.iter().filter(|site| site.has_run).count()
    }
}

/// The root, or one call that it makes. Each has a frame in the state.
struct Activation {
    body: Rc<Body>,
    /// How far its frame is above the top of the frame stack that the root found.
    offset: i32,
    /// `None` if the machine code takes the result itself.
    to: Option<ReturnTo>,
    position: u32,
    /// The ways into the instructions that are still to be translated.
    edges: BTreeMap<u32, Vec<Edge>>,
}

/// How the current instruction's fast path stands.
#[derive(Default)]
struct Attempt {
    misses: Vec<Edge>,
    /// The last of the misses, while its state is still the right one.
    shared_miss: Option<Block>,
    has_succeeded: bool,
}

struct Translator<'a> {
    e: Emitter,
    layout: &'a Layout,
    classes: &'a Classes,
    helpers: &'a Helpers,
    construct: u64,
    options: Options,
    thread: Word,
    root: Word,
    /// The top of the frame stack that the root found, as an address and an offset.
    base: (Word, i32),
    analysis: Analysis,
    heads: BTreeMap<u32, Head>,
    /// The code that is called, by its serial number.
    callees: BTreeMap<u64, Rc<Body>>,
    tails: Tails,
    activations: Vec<Activation>,
    state: State,
    attempt: Attempt,
    /// What the current instruction has taken out of registers, to drop as it ends.
    dropping: Vec<Held>,
    /// A helper has dropped a value, so a finaliser may be due when the instruction ends.
    may_have_cleanup: bool,
    exits: Vec<Arc<Exit>>,
    instruction_count: usize,
    inlined_count: usize,
    /// How many more instructions may be inlined.
    budget: usize,
}

pub struct Translation {
    pub function: Function,
    pub exits: Vec<Arc<Exit>>,
    pub instruction_count: usize,
    pub inlined_count: usize,
}

pub fn translate(job: &Job, convention: CallConv) -> Result<Translation, String> {
    let body = Rc::new(Body { profile: job.profile.clone(), sites: job.profile.snapshot().ok_or("it has not run")? });
    let budget = MOST_COMPILED.checked_sub(body.run_count()).ok_or("it is too long")?;
    let (target, code) = (job.target, body.code());
    let (mut e, [thread, root, operation]) = Emitter::new(convention);
    let base = match code.flags & flags::RESUMABLE {
        0 => (root, target.layout.frame_size + 8 * i32::from(code.register_count)),
        _ => (e.load(thread, target.layout.thread_top), 0),
    };
    let mut translator = Translator {
        tails: Tails::new(&mut e, &target.helpers, thread, root),
        e,
        layout: &target.layout,
        classes: &target.classes,
        helpers: &target.helpers,
        construct: target.construct,
        options: job.options,
        thread,
        root,
        base,
        analysis: Analysis::of(code),
        heads: BTreeMap::new(),
        callees: BTreeMap::new(),
        activations: vec![Activation { body: body.clone(), offset: 0, to: None, position: 0, edges: BTreeMap::new() }],
        state: State::default(),
        attempt: Attempt::default(),
        dropping: Vec::new(),
        may_have_cleanup: false,
        exits: Vec::new(),
        instruction_count: 0,
        inlined_count: 0,
        budget,
    };
    translator.open_entries(operation);
    translator.translate_activation();
    let Translator { e, exits, instruction_count, inlined_count, .. } = translator;
    if e.function.dfg.num_insts() > MOST_IR {
        return Err("it is too long".into());
    }
    Ok(Translation { function: e.function, exits, instruction_count, inlined_count })
}

impl Translator<'_> {
    fn activation(&self) -> &Activation {
        self.activations.last().expect("the root is never popped")
    }

    fn activation_mut(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("the root is never popped")
    }

    fn body(&self) -> Rc<Body> {
        self.activation().body.clone()
    }

    fn position(&self) -> u32 {
        self.activation().position
    }

    fn level(&self) -> usize {
        self.activations.len() - 1
    }

    fn is_threaded(&self) -> bool {
        self.options.is_threaded_flag.is_none()
    }

    fn expands_helpers(&self) -> bool {
        MOST_COMPILED - self.budget <= LONGEST_EXPANDED
    }

    /// Starts the function with its ways in: at its first instruction, after each `Yield`, and at the head of each loop.
    fn open_entries(&mut self, operation: Word) {
        if let Some(flag) = self.options.is_threaded_flag {
            let is_threaded = self.e.load_byte(flag.into(), 0);
            let is_alone = self.e.is_zero(is_threaded);
            self.refuse_unless(is_alone, Cause::Threaded);
        }
        let body = self.body();
        let seen =
            || (0..).zip(&body.code().instructions).filter(|(position, _)| body.sites[*position as usize].has_run);
        // The interpreter skips a `Clear` that only discards what is sent.
        let resumptions = seen().flat_map(|(position, instruction)| match *instruction {
            Instr::Yield { to, .. } => {
                let is_discarded = body.code().instructions[position as usize + 1] == Instr::Clear { register: to };
                [is_discarded.then_some(position + 2), Some(position + 1)]
            }
            _ => [None, None],
        });
        let heads = seen().map(|(head, _)| head).filter(|head| !body.sites[*head as usize].registers.is_empty());
        for entry in resumptions.flatten().chain([0]).chain(heads) {
            if !self.activation().edges.contains_key(&entry) {
                let address = if entry == 0 { 0 } else { self.address_of_operation(0, entry) };
                let (block, is_here) = (self.e.new_block(), self.e.equals(operation, address));
                self.e.jump_if(is_here, block, &[]);
                let state = self.state_on_entry(entry);
                self.activation_mut().edges.insert(entry, vec![Edge { block, state }]);
            }
        }
        self.refuse(Cause::Unseen);
    }

    fn state_on_entry(&self, position: u32) -> State {
        let code = self.activation().body.code();
        let register = |index: usize| match code.locals.get(index).map(|local| local.kind) {
            _ if position > 0 => Register::in_frame(self.any_shape(position, index)),
            Some(LocalKind::Cell | LocalKind::Free) => Register::in_frame(Shape::of(Kinds::ANY)),
            _ if index < code.parameter_count() => Register::in_frame(Shape::of(Kinds::PRESENT)),
            _ => Register { value: Held::empty(), ..Register::dead() },
        };
        let function = Register::in_frame(Shape::instance_of(self.classes.function));
        let registers = (0..code.register_count.into()).map(register).chain([function]).collect();
        State { frames: vec![Frame { registers, is_pushed: true }], proofs: Vec::new() }
    }

    /// All that one of the root's registers can hold at `position`.
    fn any_shape(&self, position: u32, index: usize) -> Shape {
        Shape::of(if self.analysis.occupied[position as usize].has(index) { Kinds::ANY } else { Kinds::NON_OBJECT })
    }

    fn translate_activation(&mut self) {
        let body = self.body();
        while let Some((position, edges)) = self.activation_mut().edges.pop_first() {
            self.activation_mut().position = position;
            let site = &body.sites[position as usize];
            if site.has_run && !site.registers.is_empty() && self.level() == 0 {
                self.enter_loop(edges, site);
            } else {
                self.merge(edges);
            }
            let instruction = body.code().instructions[position as usize];
            // These need no profile, and the recorder often stops just before one.
            if site.has_run || matches!(instruction, Instr::Clear { .. } | Instr::Jump { .. } | Instr::Loop { .. }) {
                self.translate_instruction(instruction, site);
            } else {
                self.exit(Cause::Unseen);
            }
        }
    }

    fn translate_instruction(&mut self, instruction: Instr, site: &Site) {
        self.instruction_count += 1;
        if self.options.fails_at_random && instruction != Instr::Enter {
            let should_fail = self.e.call(self.helpers.should_fail, &[]);
            let goes_on = self.e.is_zero(should_fail);
            self.exit_unless(goes_on, Cause::Handover);
        }
        self.attempt = Attempt::default();
        _ = self.fast_path(instruction, site);
        let Attempt { misses, has_succeeded, .. } = std::mem::take(&mut self.attempt);
        if misses.is_empty() {
        } else if site.has_other || !has_succeeded {
            self.merge(misses);
            _ = self.by_protocol(instruction, site);
            let misses = std::mem::take(&mut self.attempt).misses;
            if !misses.is_empty() {
                self.merge(misses);
                self.general(instruction);
            }
        } else {
            self.exit_from(misses, Cause::Guard(site.revision));
        }
    }

    /// Ends the current block, with a miss if the instruction has no fast path.
    fn fast_path(&mut self, instruction: Instr, site: &Site) -> Emit {
        match instruction {
            Instr::Nop => self.next(),
            Instr::Enter => {
                self.poll();
                self.next()
            }
            Instr::Move { to, from } => self.move_value(to, from),
            Instr::Clear { register } => self.produce(register, Held::empty()),
            Instr::LoadCell { to, cell } => self.load_cell(to, cell, site),
            Instr::StoreCell { cell, value } => self.store_cell(cell, value, site),
            Instr::LoadGlobal { to, name } => self.load_global(to, name, site),
            Instr::LoadName { to, name } => self.expect_module_body().and_then(|()| self.load_global(to, name, site)),
            Instr::StoreGlobal { name, value } => self.store_global(name, value, site),
            Instr::StoreName { name, value } => {
                self.expect_module_body().and_then(|()| self.store_global(name, value, site))
            }

            Instr::LoadAttr { to, object, name } => self.load_attribute(to, object, name, false, site),
            Instr::LoadMethod { base, object, name } => self.load_attribute(base, object, name, true, site),
            Instr::LoadSpecial { base, object, .. } => self.load_special(base, object, site),
            Instr::LoadSuper { base, method: true, .. } => self.load_super(base, site),
            Instr::StoreAttr { object, name, value } => self.store_attribute(object, name, value, site),

            Instr::GetItem { to, object, key } => self.get_item(to, object, key, site),
            Instr::SetItem { object, key, value } => self.set_item(object, key, value, site),
            Instr::GetSlice { to, object, start, stop } => self.get_slice(to, object, &[start, stop], site),
            Instr::BuildSlice { start, stop, step, .. } => self.build_slice([start, stop, step], site),
            Instr::Unpack { first, count, value } => self.unpack(first, count, value, site),
            Instr::BuildTuple { to, first, count } => self.build(to, first, count, false),
            Instr::BuildList { to, first, count } => self.build(to, first, count, true),
            Instr::ListAppend { list, value } => self.append_in_comprehension(list, value),
            Instr::DictInsert { dict, key, value } => self.insert_in_comprehension(dict, key, value, site),

            Instr::Unary { op, to, value } => self.unary(op, to, value, site),
            Instr::Binary { op, to, left, right } | Instr::InPlace { op, to, left, right } => {
                self.binary(op, to, [left, right], site)
            }
            Instr::Compare { op, to, left, right } => {
                self.compare(op, [left, right], site, &|this, holds| this.produce_bool(to, holds))
            }

            Instr::Jump { target } if target.0 > self.position() => self.go_to(target.0),
            Instr::Loop { head } => self.repeat(head),
            Instr::JumpIf { value, when, target } => {
                self.truth(value, site, &|this, holds| this.branch(holds, when, target))
            }
            Instr::JumpIfCompare { op, left, right, when, target } => {
                self.compare(op, [left, right], site, &|this, holds| this.branch(holds, when, target))
            }
            Instr::GetIter { to, iterable } => self.get_iterator(to, iterable, site),
            Instr::BeginLoop { to, cursor, iterable } => self.begin_loop(to, cursor, iterable, site),
            Instr::ForIter { to, iterator, cursor, exit } => self.step_loop(to, iterator, cursor, exit, site),

            Instr::Call { to, base, count } => self.call(to, base, count, false, site),
            Instr::CallMethod { to, base, count } => self.call(to, base, count, true, site),
            Instr::CallKeywords { to, base, count, method, .. } => self.call(to, base, count, method, site),
            Instr::Return { value } => self.return_value(value),
            Instr::Yield { value, .. } => self.yield_value(value),
            _ => self.miss(),
        }
    }

    /// Tries each case in turn. Each starts where those before it have missed.
    fn try_each<T>(&mut self, cases: impl IntoIterator<Item = T>, mut emit: impl FnMut(&mut Self, T) -> Emit) -> Emit {
        let earlier = std::mem::take(&mut self.attempt.misses);
        _ = self.miss::<()>();
        for case in cases {
            let misses = std::mem::take(&mut self.attempt.misses);
            if misses.is_empty() {
                break;
            }
            self.merge(misses);
            _ = emit(self, case);
        }
        self.attempt.misses.extend(earlier);
        Ok(())
    }

    /// Leaves to the interpreter if the thread has a request.
    fn poll(&mut self) {
        if !self.has_proof(Proof::Polled) {
            let address = self.e.load(self.thread, self.layout.thread_requests);
            let requests = self.e.load_as(cranelift_codegen::ir::types::I32, true, address, 0);
            let is_quiet = self.e.is_zero(requests);
            self.exit_unless(is_quiet, Cause::Handover);
            self.prove(Proof::Polled);
        }
    }
}

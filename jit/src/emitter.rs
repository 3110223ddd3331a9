//! A short way to write Cranelift's IR, in 64-bit words.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, Function, InstBuilder, MemFlagsData, Opcode, SigRef, Signature, StackSlot,
    StackSlotData, StackSlotKind, Type, Value,
};
use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;

const MOST_ARGUMENTS: usize = 6;
/// Every access is aligned, and a guard has shown that it is in bounds.
const TRUSTED: MemFlagsData = MemFlagsData::trusted();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Const(u64),
    Ssa(Value),
}

impl From<u64> for Word {
    fn from(bits: u64) -> Word {
        Word::Const(bits)
    }
}

impl From<i32> for Word {
    fn from(number: i32) -> Word {
        Word::Const(i64::from(number) as u64)
    }
}

impl From<Value> for Word {
    fn from(value: Value) -> Word {
        Word::Ssa(value)
    }
}

/// A condition, which may be known while compiling.
#[derive(Clone, Copy)]
pub enum Test {
    Known(bool),
    /// Holds if the value's being nonzero is as the flag says.
    Dynamic(Value, bool),
}

impl std::ops::Not for Test {
    type Output = Test;

    fn not(self) -> Test {
        match self {
            Test::Known(holds) => Test::Known(!holds),
            Test::Dynamic(value, sense) => Test::Dynamic(value, !sense),
        }
    }
}

pub struct Emitter {
    pub function: Function,
    /// The block that instructions are added to.
    pub block: Block,
    /// By their number of arguments.
    signatures: [Option<SigRef>; MOST_ARGUMENTS + 1],
    /// Holds what is passed to a helper by address.
    scratch: StackSlot,
}

fn signature(convention: CallConv, argument_count: usize) -> Signature {
    let mut signature = Signature::new(convention);
    signature.params.resize(argument_count, AbiParam::new(I64));
    signature.returns.push(AbiParam::new(I64));
    signature
}

macro_rules! integer_operations {
    ($($name:ident $instruction:ident $fold:expr;)*) => {$(
        pub fn $name(&mut self, left: impl Into<Word>, right: impl Into<Word>) -> Word {
            let fold: fn(u64, u64) -> u64 = $fold;
            match (left.into(), right.into()) {
                (Word::Const(left), Word::Const(right)) => Word::Const(fold(left, right)),
                (left, right) => {
                    let (left, right) = (self.value(left), self.value(right));
                    self.at().ins().$instruction(left, right).into()
                }
            }
        }
    )*};
}

impl Emitter {
    /// Starts a function of `N` words that returns one.
    pub fn new<const N: usize>(convention: CallConv) -> (Emitter, [Word; N]) {
        let mut function = Function::new();
        function.signature = signature(convention, N);
        let block = function.dfg.make_block();
        function.layout.append_block(block);
        let parameters = std::array::from_fn(|_| function.dfg.append_block_param(block, I64).into());
        let scratch = function.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
        (Emitter { function, block, signatures: Default::default(), scratch }, parameters)
    }

    pub fn at(&mut self) -> FuncCursor<'_> {
        FuncCursor::new(&mut self.function).at_bottom(self.block)
    }

    pub fn value(&mut self, word: impl Into<Word>) -> Value {
        match word.into() {
            Word::Const(bits) => self.at().ins().iconst(I64, bits as i64),
            Word::Ssa(value) => value,
        }
    }

    integer_operations! {
        add iadd u64::wrapping_add;
        subtract isub u64::wrapping_sub;
        multiply imul u64::wrapping_mul;
        and band |left, right| left & right;
        or bor |left, right| left | right;
        xor bxor |left, right| left ^ right;
        shift_left ishl |left, right| left.wrapping_shl(right as u32);
        shift_right sshr |left, right| (left as i64).wrapping_shr(right as u32) as u64;
        rotate_left rotl |left, right| left.rotate_left(right as u32);
        rotate_right rotr |left, right| left.rotate_right(right as u32);
        divide sdiv |left, right| (left as i64).checked_div(right as i64).unwrap_or(0) as u64;
    }

    /// The result of `SaddOverflow`, `SsubOverflow` or `SmulOverflow`, and whether it overflowed.
    pub fn overflowing(&mut self, opcode: Opcode, left: Word, right: Word) -> (Word, Test) {
        let (left, right) = (self.value(left), self.value(right));
        let instruction = self.at().ins().Binary(opcode, I64, left, right).0;
        let results = self.function.dfg.inst_results(instruction);
        (results[0].into(), Test::Dynamic(results[1], true))
    }

    pub fn compare(&mut self, condition: IntCC, left: impl Into<Word>, right: impl Into<Word>) -> Test {
        match (condition, left.into(), right.into()) {
            (IntCC::Equal, Word::Const(left), Word::Const(right)) => Test::Known(left == right),
            (IntCC::SignedLessThan, Word::Const(left), Word::Const(right)) => Test::Known((left as i64) < right as i64),
            (_, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                Test::Dynamic(self.at().ins().icmp(condition, left, right), true)
            }
        }
    }

    pub fn equals(&mut self, left: impl Into<Word>, right: impl Into<Word>) -> Test {
        self.compare(IntCC::Equal, left, right)
    }

    pub fn is_less(&mut self, left: impl Into<Word>, right: impl Into<Word>) -> Test {
        self.compare(IntCC::SignedLessThan, left, right)
    }

    /// Compares as unsigned, so a negative index is not below any length.
    pub fn is_below(&mut self, left: impl Into<Word>, right: impl Into<Word>) -> Test {
        self.compare(IntCC::UnsignedLessThan, left, right)
    }

    pub fn is_zero(&mut self, word: Word) -> Test {
        self.equals(word, 0)
    }

    /// Whether none of the bits of `mask` is set.
    pub fn lacks_bits(&mut self, word: Word, mask: impl Into<Word>) -> Test {
        let masked = self.and(word, mask);
        self.is_zero(masked)
    }

    pub fn select(&mut self, test: Test, yes: impl Into<Word>, no: impl Into<Word>) -> Word {
        match test {
            Test::Known(holds) => {
                if holds {
                    yes.into()
                } else {
                    no.into()
                }
            }
            Test::Dynamic(..) => {
                let (yes, no) = (self.value(yes), self.value(no));
                self.select_value(test, yes, no).into()
            }
        }
    }

    pub fn select_value(&mut self, test: Test, yes: Value, no: Value) -> Value {
        match test {
            Test::Known(holds) => {
                if holds {
                    yes
                } else {
                    no
                }
            }
            Test::Dynamic(value, true) => self.at().ins().select(value, yes, no),
            Test::Dynamic(value, false) => self.at().ins().select(value, no, yes),
        }
    }

    pub fn float(&mut self, number: f64) -> Value {
        self.at().ins().f64const(number)
    }

    pub fn float_of_bits(&mut self, bits: Word) -> Value {
        let bits = self.value(bits);
        self.at().ins().bitcast(F64, MemFlagsData::new(), bits)
    }

    pub fn bits_of_float(&mut self, number: Value) -> Word {
        self.at().ins().bitcast(I64, MemFlagsData::new(), number).into()
    }

    pub fn compare_floats(&mut self, condition: FloatCC, left: Value, right: Value) -> Test {
        Test::Dynamic(self.at().ins().fcmp(condition, left, right), true)
    }

    /// Loads an unsigned number. The optimiser never merges atomic loads, and no later load moves ahead of one.
    pub fn load_as(&mut self, width: Type, is_atomic: bool, base: Word, offset: i32) -> Word {
        let narrow = if is_atomic {
            let address = self.add(base, offset);
            let address = self.value(address);
            self.at().ins().atomic_load(width, TRUSTED, address)
        } else {
            let base = self.value(base);
            self.at().ins().load(width, TRUSTED, base, offset)
        };
        if width == I64 { narrow.into() } else { self.at().ins().uextend(I64, narrow).into() }
    }

    pub fn load(&mut self, base: Word, offset: i32) -> Word {
        self.load_as(I64, false, base, offset)
    }

    pub fn load_byte(&mut self, base: Word, offset: i32) -> Word {
        self.load_as(I8, false, base, offset)
    }

    pub fn load_count(&mut self, base: Word, offset: i32) -> Value {
        let base = self.value(base);
        self.at().ins().load(I32, TRUSTED, base, offset)
    }

    pub fn compare_count(&mut self, condition: IntCC, count: Value, with: i32) -> Test {
        Test::Dynamic(self.at().ins().icmp_imm_s(condition, count, i64::from(with)), true)
    }

    /// Stores `count + change`.
    pub fn store_count(&mut self, base: Word, offset: i32, count: Value, change: i64) {
        let changed = self.at().ins().iadd_imm_s(count, change);
        self.store(base, offset, changed);
    }

    pub fn store(&mut self, base: Word, offset: i32, word: impl Into<Word>) {
        let (base, value) = (self.value(base), self.value(word));
        self.at().ins().store(TRUSTED, value, base, offset);
    }

    pub fn store_byte(&mut self, base: Word, offset: i32, byte: u8) {
        let byte = self.at().ins().iconst(I8, i64::from(byte));
        self.store(base, offset, byte);
    }

    /// Stores the values, which may be floats, side by side on the machine stack. The next call overwrites them.
    pub fn spill(&mut self, values: &[Word]) {
        let slot = &mut self.function.sized_stack_slots[self.scratch];
        slot.size = slot.size.max(8 * values.len() as u32);
        for (offset, word) in (0..).step_by(8).zip(values) {
            let (value, scratch) = (self.value(*word), self.scratch);
            self.at().ins().stack_store(I64, value, scratch, offset);
        }
    }

    pub fn address_of_spilled(&mut self) -> Word {
        let scratch = self.scratch;
        self.at().ins().stack_addr(I64, scratch, 0).into()
    }

    pub fn stack_pointer(&mut self) -> Word {
        self.at().ins().get_stack_pointer(I64).into()
    }

    pub fn call(&mut self, helper: usize, arguments: &[Word]) -> Word {
        self.call_address(Word::Const(helper as u64), arguments)
    }

    pub fn call_address(&mut self, function: Word, arguments: &[Word]) -> Word {
        let (count, convention) = (arguments.len(), self.function.signature.call_conv);
        let signature =
            *self.signatures[count].get_or_insert_with(|| self.function.import_signature(signature(convention, count)));
        let arguments: SmallVec<[Value; MOST_ARGUMENTS]> = arguments.iter().map(|word| self.value(*word)).collect();
        let function = self.value(function);
        let call = self.at().ins().call_indirect(signature, function, &arguments);
        self.function.dfg.first_result(call).into()
    }

    pub fn new_block(&mut self) -> Block {
        let block = self.function.dfg.make_block();
        self.function.layout.append_block(block);
        block
    }

    /// A block that is laid out away from the others, and whose registers matter less.
    pub fn new_cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.function.layout.set_cold(block);
        block
    }

    pub fn add_parameter(&mut self, block: Block, kind: Type) -> Value {
        self.function.dfg.append_block_param(block, kind)
    }

    /// Fills `block` with `body`, and comes back to the current block.
    pub fn in_block(&mut self, block: Block, body: impl FnOnce(&mut Emitter)) {
        let current = std::mem::replace(&mut self.block, block);
        body(self);
        self.block = current;
    }

    fn block_arguments(&mut self, words: &[Word]) -> SmallVec<[BlockArg; 4]> {
        words.iter().map(|word| self.value(*word).into()).collect()
    }

    pub fn jump(&mut self, to: Block, arguments: &[Word]) {
        let arguments = self.block_arguments(arguments);
        self.at().ins().jump(to, &arguments);
    }

    /// Jumps if the test holds, and otherwise goes on in a new block.
    pub fn jump_if(&mut self, test: Test, to: Block, arguments: &[Word]) {
        if matches!(test, Test::Known(false)) {
            return;
        }
        let (next, given) = (self.new_block(), self.block_arguments(arguments));
        if self.function.layout.is_cold(self.block) {
            self.function.layout.set_cold(next);
        }
        match test {
            Test::Known(_) => self.at().ins().jump(to, &given),
            Test::Dynamic(value, true) => self.at().ins().brif(value, to, &given, next, &[]),
            Test::Dynamic(value, false) => self.at().ins().brif(value, next, &[], to, &given),
        };
        self.block = next;
    }

    /// Jumps to `to`, and goes on there.
    pub fn fall_into(&mut self, to: Block, arguments: &[Word]) {
        self.jump(to, arguments);
        self.block = to;
    }

    pub fn return_word(&mut self, word: impl Into<Word>) {
        let value = self.value(word);
        self.at().ins().return_(&[value]);
    }
}

//! Describes this build of the interpreter to the JIT.

use std::mem::offset_of;
use std::sync::LazyLock;

use pyweft_objects::builtins::{
    ClassMethod, Enumerate, ListIterator, Property, Range, RangeIterator, StaticMethod, Super, TupleIterator,
};
use pyweft_objects::native::NativeFn;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_objects::{BoundMethod, Builtin, Cell, NoneType, Raw, offsets};
use pyweft_profile::{Classes, Helpers, Layout, Target, words};
use pyweft_runtime::Attachment;

use super::{escapes, exits, helpers, protocols};
use crate::jit::Tier;
use crate::machine::dispatch::Op;
use crate::machine::{Frame, ReturnTo};
use crate::{Code, Function, Generator};

pub(crate) fn target() -> &'static Target {
    static TARGET: LazyLock<Target> = LazyLock::new(|| {
        let encoded =
            [Raw::NONE, Raw::FALSE, Raw::TRUE, Value::NOT_IMPLEMENTED.raw(), Value::from(-3).raw()].map(Raw::to_word);
        assert!(encoded == [words::NONE, words::FALSE, words::TRUE, words::NOT_IMPLEMENTED, words::int(-3)]);
        assert!(words::float(Value::from(1.5).raw().to_word()) == 1.5);
        let construct = (construct as NativeFn as *const ()).expose_provenance() as u64;
        Target { layout: layout(), classes: classes(), helpers: helpers(), construct }
    });
    &TARGET
}

/// The address that an instance's header has.
pub(crate) fn address_of_class(class: &Type) -> u64 {
    class.as_object().as_value().raw().to_word() - words::POINTER_TAG
}

fn construct(values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
    values[0].downcast::<Type>().ok_or_else(crate::general::malformed)?.construct_natively(values, names, t)
}

fn in_header(offset: usize) -> i32 {
    offset as i32 - words::POINTER_TAG as i32
}

fn in_payload(offset: usize) -> i32 {
    in_header(offsets::HEADER_SIZE + offset)
}

fn in_slot(offset: usize) -> i32 {
    in_payload(offset + Slot::VALUE_OFFSET)
}

fn in_attachment(offset: usize) -> i32 {
    (offset_of!(Thread, attachment) + offset) as i32
}

/// The word of a frame's header that starts at its `register_count`.
fn frame_summary(register_count: u16, to: Option<pyweft_profile::ReturnTo>) -> u64 {
    let (to, mut bytes) = (to.map_or(ReturnTo::NATIVE, exits::destination), [0; 8]);
    let mut put = |offset: usize, field: &[u8]| {
        bytes[offset - offset_of!(Frame, register_count)..][..field.len()].copy_from_slice(field);
    };
    put(offset_of!(Frame, register_count), &register_count.to_ne_bytes());
    put(offset_of!(Frame, result), &to.result.0.to_ne_bytes());
    put(offset_of!(Frame, instance), &to.instance.0.to_ne_bytes());
    put(offset_of!(Frame, exit), &[to.exit as u8]);
    put(offset_of!(Frame, flags), &[0]);
    u64::from_ne_bytes(bytes)
}

fn layout() -> Layout {
    // Machine code writes the whole header of a frame: five pointers, the summary, and four words of zeros.
    const { assert!(size_of::<Frame>() == 80 && offset_of!(Frame, previous) == offset_of!(Frame, origin) + 4) };
    let [first, second] = [0, 1].map(|code| Str::from_ascii_char(code).as_value().raw().to_word());
    let zeros = [
        offset_of!(Frame, generator),
        offset_of!(Frame, object),
        offset_of!(Frame, namespace),
        offset_of!(Frame, origin),
    ];
    Layout {
        count: in_header(offsets::COUNT),
        marks: in_header(offsets::MARKS),
        slot_count: in_header(offsets::SLOT_COUNT),
        filled: in_header(offsets::FILLED),
        class: in_header(offsets::CLASS),
        slots: in_payload(0),
        shared_mark: offsets::SHARED_MARK,
        large_mark: offsets::LARGE_MARK,
        moved: offsets::MOVED,
        least_unbiased: offsets::LEAST_UNBIASED,
        immortal: offsets::IMMORTAL,
        page_alignment: offsets::PAGE_ALIGNMENT as u64,
        page_owner: offsets::PAGE_OWNER as i32,

        class_version: in_payload(Type::VERSION_OFFSET),
        class_is_abstract: in_payload(offset_of!(Type, is_abstract)),
        list_buffer: in_payload(List::BUFFER_OFFSET),
        list_len: in_payload(List::LEN_OFFSET),
        tuple_len: in_payload(Tuple::LEN_OFFSET),
        tuple_items: in_payload(size_of::<Tuple>()),
        text_summary: in_payload(Str::SUMMARY_OFFSET),
        text_len: in_payload(Str::LEN_OFFSET),
        text_bytes: in_payload(size_of::<Str>()),
        wide_summary: Str::WIDE_SUMMARY as u64,
        characters: (first, second - first),
        bytes_len: in_payload(Bytes::LEN_OFFSET),
        bytes_items: in_payload(size_of::<Bytes>()),
        dict_table: in_payload(Dict::TABLE_OFFSET),
        dict_len: in_payload(Dict::LEN_OFFSET),
        dict_stamp: in_payload(Dict::STAMP_OFFSET),
        dict_keys_version: in_payload(Dict::KEYS_VERSION_OFFSET),
        dict_values_version: in_payload(Dict::VALUES_VERSION_OFFSET),
        table_capacity: Dict::CAPACITY_OFFSET as i32,
        table_mask: Dict::MASK_OFFSET as i32,
        narrow_index: Dict::NARROW_INDEX as u64,
        table_entries: Dict::ENTRIES_OFFSET as i32,
        entry_size: Dict::ENTRY_SIZE as i32,
        entry_key: Dict::KEY_OFFSET as i32,
        entry_value: Dict::VALUE_OFFSET as i32,
        range_start: in_payload(Range::START_OFFSET),
        range_stop: in_payload(Range::STOP_OFFSET),
        range_step: in_payload(Range::STEP_OFFSET),
        list_iterator: (in_payload(ListIterator::LIST_OFFSET), in_payload(ListIterator::POSITION_OFFSET)),
        tuple_iterator: (in_payload(TupleIterator::TUPLE_OFFSET), in_payload(TupleIterator::POSITION_OFFSET)),
        counter_index: in_payload(RangeIterator::INDEX_OFFSET),
        counter_length: in_payload(RangeIterator::LENGTH_OFFSET),
        counter_start: in_payload(RangeIterator::START_OFFSET),
        counter_step: in_payload(RangeIterator::STEP_OFFSET),
        enumerate_source: in_payload(Enumerate::SOURCE_OFFSET),
        enumerate_start: in_payload(Enumerate::START_OFFSET),
        enumerate_taken: in_payload(Enumerate::TAKEN_OFFSET),
        builtin_definition: in_payload(offset_of!(Builtin, definition)),
        builtin_receiver: in_payload(offset_of!(Builtin, receiver)),
        cell_contents: in_slot(offset_of!(Cell, contents)),
        module_dict: in_payload(offset_of!(Module, dict)),
        property_getter: in_slot(offset_of!(Property, getter)),
        static_function: in_slot(offset_of!(StaticMethod, function)),
        class_function: in_slot(offset_of!(ClassMethod, function)),
        bound_function: in_payload(offset_of!(BoundMethod, function)),
        bound_receiver: in_payload(offset_of!(BoundMethod, receiver)),
        function_code: in_slot(Function::CODE_OFFSET),
        function_globals: in_payload(offset_of!(Function, globals)),
        function_builtins: in_payload(offset_of!(Function, builtins)),
        function_closure: in_payload(offset_of!(Function, closure)),
        function_defaults: in_slot(offset_of!(Function, defaults)),
        function_keyword_defaults: in_slot(offset_of!(Function, keyword_defaults)),
        code_serial: in_payload(offset_of!(Code, tier) + Tier::SERIAL_OFFSET),

        thread_frame: Thread::FRAME_OFFSET as i32,
        thread_top: Thread::TOP_OFFSET as i32,
        thread_limit: Thread::LIMIT_OFFSET as i32,
        thread_heap: Thread::HEAP_OFFSET as i32,
        thread_has_cleanup: Thread::HAS_CLEANUP_OFFSET as i32,
        thread_depth: in_attachment(Attachment::<Python>::DEPTH_OFFSET),
        thread_requests: in_attachment(Attachment::<Python>::REQUEST_ADDRESS_OFFSET),
        thread_recursion_limit: in_attachment(Attachment::<Python>::LIMIT_ADDRESS_OFFSET),
        thread_pending_objects: in_attachment(Attachment::<Python>::PENDING_OBJECTS_OFFSET),
        thread_pending_counts: in_attachment(Attachment::<Python>::PENDING_COUNTS_OFFSET),
        pending_entries: Attachment::<Python>::PENDING_ENTRIES as u64,
        pending_shifts: Attachment::<Python>::PENDING_SHIFTS.map(u64::from),
        thread_stack_floor: in_attachment(Attachment::<Python>::COMPILED_FLOOR_OFFSET),

        frame_size: size_of::<Frame>() as i32,
        frame_caller: offset_of!(Frame, caller) as i32,
        frame_pc: offset_of!(Frame, pc) as i32,
        frame_pool: offset_of!(Frame, pool) as i32,
        frame_code: offset_of!(Frame, code) as i32,
        frame_function: offset_of!(Frame, function) as i32,
        frame_object: offset_of!(Frame, object) as i32,
        frame_namespace: offset_of!(Frame, namespace) as i32,
        frame_flags: offset_of!(Frame, flags) as i32,
        disturbed_flag: Frame::DISTURBED,
        frame_summary_at: offset_of!(Frame, register_count) as i32,
        frame_zeros: zeros.map(|offset| offset as i32),
        frame_summary,
        operation_size: size_of::<Op>() as u64,
    }
}

fn classes() -> Classes {
    Classes {
        bool: address_of_class(Bool::class()),
        bound_method: address_of_class(BoundMethod::class()),
        bytes: address_of_class(Bytes::class()),
        cell: address_of_class(Cell::class()),
        dict: address_of_class(Dict::class()),
        float: address_of_class(Float::class()),
        function: address_of_class(Function::class()),
        generator: address_of_class(Generator::class()),
        int: address_of_class(Int::class()),
        list: address_of_class(List::class()),
        module: address_of_class(Module::class()),
        none: address_of_class(NoneType::class()),
        range: address_of_class(Range::class()),
        text: address_of_class(Str::class()),
        tuple: address_of_class(Tuple::class()),
        super_: address_of_class(Super::class()),
        builtin: address_of_class(Builtin::class()),
        enumerate: address_of_class(Enumerate::class()),
        list_iterator: address_of_class(ListIterator::class()),
        range_iterator: address_of_class(RangeIterator::class()),
        tuple_iterator: address_of_class(TupleIterator::class()),
    }
}

fn helpers() -> Helpers {
    macro_rules! addresses {
        ($($module:ident: $($name:ident)*;)*) => {
            Helpers { $($($name: ($module::$name as *const ()).expose_provenance(),)*)* }
        };
    }
    addresses! {
        helpers:
            retain release release_registers secure new_float new_tuple new_rest new_dict new_list new_range new_instance set_up_cells
            arithmetic concatenate character compare contains truth length is_instance peek_attribute peek_method peek_entry
            slice end_iteration set_attribute set_field set_entry set_item set_slice append set_cell should_fail;
        escapes: step call_native finish_call resume next_item refuse_result;
        protocols: binary in_place relate satisfies has_truth get_item put_item delete_item get_slice get_iterator;
        exits: exit;
    }
}

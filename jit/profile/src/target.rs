//! The interpreter as machine code sees it: where its fields are, and which of its functions may be called.

pub struct Target {
    pub layout: Layout,
    pub classes: Classes,
    pub helpers: Helpers,
    /// The Rust function that `call_native` calls for a native class. The class is its first argument.
    pub construct: u64,
}

/// Offsets in bytes. Those into an object count from its tagged pointer.
pub struct Layout {
    pub count: i32,
    pub marks: i32,
    pub slot_count: i32,
    pub filled: i32,
    pub class: i32,
    /// The first slot of an instance that has no payload.
    pub slots: i32,
    pub shared_mark: u8,
    pub large_mark: u8,
    /// What `filled` is once the attributes are in a real dictionary.
    pub moved: u8,
    /// A count word below this is biased towards one thread.
    pub least_unbiased: i32,
    pub immortal: i32,
    pub page_alignment: u64,
    pub page_owner: i32,

    pub class_version: i32,
    pub class_is_abstract: i32,
    pub list_buffer: i32,
    pub list_len: i32,
    pub tuple_len: i32,
    pub tuple_items: i32,
    pub text_summary: i32,
    pub text_len: i32,
    pub text_bytes: i32,
    /// The top 15 bits of the summary of a string that is not ASCII.
    pub wide_summary: u64,
    /// The string of the character zero as a value, and the distance to that of the next.
    pub characters: (u64, u64),
    pub bytes_len: i32,
    pub bytes_items: i32,
    pub dict_table: i32,
    pub dict_len: i32,
    pub dict_stamp: i32,
    pub dict_keys_version: i32,
    pub dict_values_version: i32,
    pub table_capacity: i32,
    pub table_mask: i32,
    /// A table's index follows its entries. If its mask is below this, each position is a byte.
    pub narrow_index: u64,
    pub table_entries: i32,
    pub entry_size: i32,
    pub entry_key: i32,
    pub entry_value: i32,
    pub range_start: i32,
    pub range_stop: i32,
    pub range_step: i32,
    /// The sequence and the position of its iterator, here and in the next.
    pub list_iterator: (i32, i32),
    pub tuple_iterator: (i32, i32),
    /// These four are of a range's iterator, and are plain numbers.
    pub counter_index: i32,
    pub counter_length: i32,
    pub counter_start: i32,
    pub counter_step: i32,
    pub enumerate_source: i32,
    pub enumerate_start: i32,
    pub enumerate_taken: i32,
    pub builtin_definition: i32,
    pub builtin_receiver: i32,
    pub cell_contents: i32,
    pub module_dict: i32,
    pub property_getter: i32,
    pub static_function: i32,
    pub class_function: i32,
    pub bound_function: i32,
    pub bound_receiver: i32,
    pub function_code: i32,
    pub function_globals: i32,
    pub function_builtins: i32,
    pub function_closure: i32,
    pub function_defaults: i32,
    pub function_keyword_defaults: i32,
    pub code_serial: i32,

    pub thread_frame: i32,
    pub thread_top: i32,
    pub thread_limit: i32,
    pub thread_heap: i32,
    pub thread_has_cleanup: i32,
    pub thread_depth: i32,
    /// The thread holds the addresses of these two.
    pub thread_requests: i32,
    pub thread_recursion_limit: i32,
    /// The thread's table of pending increments: the objects' addresses, and a 32-bit count for each.
    pub thread_pending_objects: i32,
    pub thread_pending_counts: i32,
    pub pending_entries: u64,
    /// An object's index in that table is the exclusive or of its address shifted by each of these.
    pub pending_shifts: [u64; 2],
    /// Compiled code calls no other while the stack pointer is below this.
    pub thread_stack_floor: i32,

    /// The size of a frame's header, which its registers follow.
    pub frame_size: i32,
    pub frame_caller: i32,
    pub frame_pc: i32,
    pub frame_pool: i32,
    pub frame_code: i32,
    pub frame_function: i32,
    pub frame_object: i32,
    pub frame_namespace: i32,
    pub frame_flags: i32,
    /// The flag that says that a variable or a hook has changed behind compiled code's back.
    pub disturbed_flag: u8,
    /// The word that `frame_summary` gives.
    pub frame_summary_at: i32,
    /// The words of a new frame's header that are zero.
    pub frame_zeros: [i32; 4],
    /// Packs a frame's number of registers, and where its result goes. `None` stands for native code.
    pub frame_summary: fn(u16, Option<crate::ReturnTo>) -> u64,
    pub operation_size: u64,
}

/// The addresses of native classes, as an instance's header has them.
pub struct Classes {
    pub bool: u64,
    pub bound_method: u64,
    pub bytes: u64,
    pub cell: u64,
    pub dict: u64,
    pub float: u64,
    pub function: u64,
    pub generator: u64,
    pub int: u64,
    pub list: u64,
    pub module: u64,
    pub none: u64,
    pub range: u64,
    pub text: u64,
    pub tuple: u64,
    pub super_: u64,
    pub builtin: u64,
    pub enumerate: u64,
    pub list_iterator: u64,
    pub range_iterator: u64,
    pub tuple_iterator: u64,
}

/// The addresses of C functions that take words and return one. `t` is the thread.
///
/// Values are lent to a helper, unless it says that it takes them. Zero means that it has done nothing, so that the
/// interpreter can start the instruction afresh. A *borrowed* result is valid until the next drop.
pub struct Helpers {
    /// `(t, object)`: counts a reference.
    pub retain: usize,
    /// `(t, object)`: drops a reference.
    pub release: usize,
    /// `(first, count)`: drops these registers' values, last first.
    pub release_registers: usize,
    /// `(object)`: takes another thread's bias from it. Zero if it has died.
    pub secure: usize,
    /// `(bits)`: a new float.
    pub new_float: usize,
    /// `(first, count)`: a new tuple, which takes these items.
    pub new_tuple: usize,
    /// `(first, count)`: likewise, but this never fails.
    pub new_rest: usize,
    /// `()`: an empty dict. This never fails either.
    pub new_dict: usize,
    /// `(first, count)`: a new list, which takes these items.
    pub new_list: usize,
    /// `(t, start, stop, step)`, all inline integers
    pub new_range: usize,
    /// `(class)`: an instance with no attributes.
    pub new_instance: usize,
    /// `(frame)`: wraps the variables that inner functions capture, and copies in the closure.
    pub set_up_cells: usize,
    /// `(operator, left, right)`: the result for two inline numbers, if that is inline.
    pub arithmetic: usize,
    /// `(left, right)`: two short strings, joined.
    pub concatenate: usize,
    /// `(text, index)`: a string of one character.
    pub character: usize,
    /// `(left, right, comparison)`: a bool.
    pub compare: usize,
    /// `(t, container, item)`: a bool.
    pub contains: usize,
    /// `(value)`: a bool.
    pub truth: usize,
    /// `(value)`: an integer.
    pub length: usize,
    /// `(value, classes)`: a bool.
    pub is_instance: usize,
    /// `(t, object, name)`: the attribute, borrowed.
    pub peek_attribute: usize,
    /// `(t, object, name)`: the function of a method, borrowed.
    pub peek_method: usize,
    /// `(dict, key)`: the value, borrowed, or `ABSENT`.
    pub peek_entry: usize,
    /// `(t, object, start, stop, step)`: a short slice of a list, a tuple or a string.
    pub slice: usize,
    /// `(iterator)`: ends the iterator of a list or a tuple for good, if it has no next item.
    pub end_iteration: usize,
    /// `(t, object, name, value)`. This and the next six may drop a value, and may publish one.
    pub set_attribute: usize,
    /// `(t, instance, index, is_member, value, is_given)`. With `is_given`, it takes the value if it stores it.
    pub set_field: usize,
    /// `(t, dict, key, value)`
    pub set_entry: usize,
    /// `(t, list, index, may_drop, value, is_given)`. Without `may_drop`, it replaces no object.
    pub set_item: usize,
    /// `(t, list, other_list, start, stop, step)`
    pub set_slice: usize,
    /// `(t, list, value)`
    pub append: usize,
    /// `(t, cell, value)`
    pub set_cell: usize,

    /// `(t, operation, plan)`: runs the operation's form, and gives the operation that comes next.
    ///
    /// This and the next five are *escapes*: they need whole frames, and may run any code. Zero from one of them means
    /// that the interpreter must take over, so compiled code returns zero in turn.
    pub step: usize,
    /// `(t, function, first, count, names)`: calls a Rust function, and drops the arguments. `names` is a tuple or zero.
    pub call_native: usize,
    /// `(t)`: runs the rest of a call whose machine code has returned zero, and gives its result.
    pub finish_call: usize,
    /// `(t, generator)`: its next item, or `ABSENT`.
    pub resume: usize,
    /// `(t, iterator)`: likewise, for any iterator.
    pub next_item: usize,
    /// `(t, result)`: takes what an `__init__` should not have returned, and raises.
    pub refuse_result: usize,
    /// `(t, exit, values, frame)`: makes the frames whole, as the [`Exit`](crate::Exit) says, and returns zero.
    pub exit: usize,
    /// `()`: whether a guard should fail, in the mode that tests exits.
    pub should_fail: usize,

    /// `(t, operator, left, right)`. This and the rest are escapes that take their operands. Their second word is a
    /// detail of the instruction, or `_` if it has none.
    pub binary: usize,
    /// `(t, operator, left, right)`
    pub in_place: usize,
    /// `(t, comparison, left, right)`: the result of any comparison but `is`.
    pub relate: usize,
    /// `(t, comparison, left, right)`: the truth of that result.
    pub satisfies: usize,
    /// `(t, wanted, value)`: whether the value's truth is `wanted`.
    pub has_truth: usize,
    /// `(t, _, object, key)`
    pub get_item: usize,
    /// `(t, _, object, key, value)`
    pub put_item: usize,
    /// `(t, _, object, key)`
    pub delete_item: usize,
    /// `(t, _, object, start, stop)`
    pub get_slice: usize,
    /// `(t, _, iterable)`
    pub get_iterator: usize,
}

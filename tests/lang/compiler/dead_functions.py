"""A function that can never be defined is not among the constants, where a coverage tool would count its lines."""

code = compile("if False:\n    def dead(): pass\ndef live(): pass", "<test>", "exec")
print([constant.co_name for constant in code.co_consts if hasattr(constant, "co_name")])  # prints: ['live']

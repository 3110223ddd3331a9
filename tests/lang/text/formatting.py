"""`%`, `str.format` and format specifications."""

print("%-5s|%+05d|%#x|%.2f|%c|%r" % ("é", 42, 255, 2.675, 8364, "a'b"))  # noqa: UP031
# prints: é    |+0042|0xff|2.67|€|"a'b"
print(b"%(key)5b|%%" % {b"key": bytearray(b"v")})
# prints: b'    v|%'
print("{0[1]:*^{1}}|{n.real!r:>3}|{{}}".format("ab", 4, n=7))
# prints: *b**|  7|{}
print(f"{1234:09,}|{-0xABCDE:#_x}|{1234.56789:,.5_f}")
# prints: 0,001,234|-0xa_bcde|1,234.567_89

for template in ("{", "{0}{}", "{:=5}", "{!x}"):
    try:
        template.format("a")
    except ValueError as error:
        print(error)
# prints: Single '{' encountered in format string
# prints: cannot switch from manual field specification to automatic field numbering
# prints: '=' alignment not allowed in string format specifier
# prints: Unknown conversion specifier x

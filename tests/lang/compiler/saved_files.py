# However a file was saved, it means the same.
clean = 'text = """é\nb"""\nif text:\n    done = True\n'
for saved in (
    clean.encode(),
    clean.replace("\n", "\r\n").encode(),
    clean.encode("utf-8-sig"),
    clean.rstrip().encode(),
    ("# -*- coding: latin-1 -*-\n" + clean).encode("latin-1"),
):
    namespace = {}
    exec(saved, namespace)
    assert (namespace["text"], namespace["done"]) == ("é\nb", True), saved

assert [ord(half) for half in eval(r"'\ud83d\ude00'")] == [0xD83D, 0xDE00]

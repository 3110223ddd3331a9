# Children get the interpreter's environment and their streams, and a failure to start names its cause.
import os
import subprocess

os.environ["GREETING"] = "hello"
result = subprocess.run(["sh", "-c", "echo $GREETING; cat; exit 3"], input=b"there", capture_output=True)
print(result.stdout, result.returncode)  # prints: b'hello\nthere' 3
print(os.system('test "$GREETING" = hello'))  # prints: 0

for arguments in ({"args": ["/no/such/program"]}, {"args": ["true"], "cwd": "/no/such/folder"}):
    try:
        subprocess.run(**arguments)
    except FileNotFoundError as error:
        assert error.filename == arguments.get("cwd", "/no/such/program")
    else:
        raise AssertionError(arguments)

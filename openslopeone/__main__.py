from openslopeone.cli import main

main(prog_name="openslopeone")

from benchmarks.repairs.command import main

main(prog_name="benchmarks/repair")

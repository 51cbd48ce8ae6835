from benchmarks.real_faults.command import main

main(prog_name="benchmarks/real-faults")

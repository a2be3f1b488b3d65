# Snakemake reads this by itself, because it lies beside the Snakefile.
# A result's key is in its file name, so nothing else may trigger a rerun.
rerun-triggers: [mtime]
# A key file is made last, so one that exists is never incomplete.
ignore-incomplete: true
# Jobs lock their own folders. Snakemake's lock would outlive a kill, and block the next run.
nolock: true
show-failed-logs: true
scheduler: greedy
quiet: [host, reason]

# Sourced by the scripts that make their own virtual environment.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
# Tests start hundreds of processes, each of which would compile the package again.
unset PYTHONDONTWRITEBYTECODE

# use_environment FOLDER PIP_ARGUMENT...: make or update it, and put it first on PATH.
# If UV names that program, it installs in place of pip.
use_environment() {
    local folder=$PWD/$1 python=${PYTHON:-python3} wanted
    shift
    wanted="$folder $* $("$python" --version) $(cksum <pyproject.toml)"
    if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
        "$python" -c 'import sys; sys.version_info >= (3, 14) or sys.exit(
            "ptmpi needs Python 3.14 or newer: name one with PYTHON=...")'
        echo "Installing $* into $folder" >&2
        if [ -n "${UV:-}" ]; then
            "$python" -m venv --clear --without-pip "$folder"
            "$UV" pip install --quiet --python "$folder" "$@"
        else
            "$python" -m venv --clear "$folder"
            # Most modules are never imported, and compiling them all takes longer than the install.
            "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"
        fi
        echo "$wanted" >"$folder/installed"
    fi
    export PATH=$folder/bin:$PATH
}

use_test_environment() {
    use_environment .venv-test --editable '.[mpich,test,lint]'
}

# Tests start more ranks than there are cores, perhaps as root. Only Open MPI needs telling.
allow_crowded_ranks() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    export MPIR_CVAR_ENABLE_HEAVY_YIELD=1 OMPI_MCA_mpi_yield_when_idle=1
}

# The tests that run inside mpirun. tests/conftest.py makes a skipped one fail.
run_mpi_tests() {
    local tests=(-p no:cacheprovider $(grep -l 'mark\.mpi' tests/parallel/*.py))
    # In a new environment, each rank would otherwise compile every module for itself.
    python -m pytest --collect-only "${tests[@]}" >/dev/null || true
    python -c 'import ptmpi.result, ptmpi.run.job, ptmpi.store.folder'
    allow_crowded_ranks
    MPIEXEC_TIMEOUT=900 mpirun -n 7 python -m mpi4py -m pytest -xq --only-mpi -m mpi \
        --no-header --color=no "${tests[@]}" "$@"
}

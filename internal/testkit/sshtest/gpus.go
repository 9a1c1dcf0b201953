package sshtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// GPUFault is a way for a pretend GPU to go bad.
type GPUFault string

// The faults. AMD's GPUs have only GPUGone and GPUWithECCErrors.
const (
	// GPUOffTheBus fails every query that includes it.
	GPUOffTheBus GPUFault = "lost"
	// GPUGone is not listed, and those after it are numbered anew, as after a reboot.
	GPUGone GPUFault = "gone"
	// GPUHung hangs every query that includes it.
	GPUHung            GPUFault = "hung"
	GPUWithECCErrors   GPUFault = "ecc"
	GPUWithFailedRemap GPUFault = "remap"
	// GPUWithBadInfoROM works, but adds a warning to its answers and makes their exit code 14.
	GPUWithBadInfoROM GPUFault = "inforom"
)

// nvidiaSMI refuses what the real one does: an unknown option, field or device, and a query without a format.
// It uses only builtins, since it runs at every check.
const nvidiaSMI = `
read -r load 2>/dev/null <"$HOME/gpu-load" || load=0
kind= query= format= chosen=
while [ $# -gt 0 ]; do
	case $1 in
	-L | --list-gpus) kind=list query=list format=csv,noheader ;;
	--query-gpu=* | --query-remapped-rows=*) kind=${1%%=*} query=${1#*=} ;;
	--format=*) format=${1#*=} ;;
	-i | --id) shift; chosen=$1 ;;
	--id=*) chosen=${1#*=} ;;
	*) echo "ERROR: Option $1 is not recognized. Please run 'nvidia-smi -h'."; exit 2 ;;
	esac
	shift
done
[ -n "$kind" ] || kind=list query=list format=csv,noheader
case $format in csv*) ;; *) echo '"--format=" switch is missing. Please run '"'nvidia-smi -h' for help."; exit 2 ;; esac
case $format in *nounits*) mib= percent= ;; *) mib=' MiB' percent=' %' ;; esac
IFS=,
for column in $query; do
	case $kind:$column in
	list:list | --query-remapped-rows:gpu_uuid | --query-remapped-rows:gpu_bus_id | --query-remapped-rows:remapped_rows.failure) ;;
	--query-gpu:index | --query-gpu:uuid | --query-gpu:name | --query-gpu:pci.bus_id | --query-gpu:compute_cap | --query-gpu:driver_version) ;;
	--query-gpu:memory.total | --query-gpu:memory.used | --query-gpu:utilization.gpu | --query-gpu:mig.mode.current) ;;
	--query-gpu:ecc.errors.uncorrected.volatile.total) ;;
	*) printf 'Field "%s" is not a valid field to query.\n\n' "$column"; exit 2 ;;
	esac
done
rows= warnings= slot=-1 index=-1 matched=0
while [ $((slot += 1)) -lt $count ]; do
	read -r fault 2>/dev/null <"$HOME/gpu-fault-$slot" || fault=
	[ "$fault" != gone ] || continue
	index=$((index + 1)) id=GPU-$serial-0000-0000-0000-$((100000000000 + slot)) bus=0000:$((10 + slot)):00.0 line=
	case ,$chosen, in ,, | *,$index,* | *,$id,* | *,$bus,* | *,0000$bus,*) matched=$((matched + 1)) ;; *) continue ;; esac
	ecc=0 remap=0
	case $fault in
	lost) echo "Unable to determine the device handle for GPU$index: $bus: Unknown Error"; exit 15 ;;
	hung) exec sleep 600 ;;
	ecc) ecc=2 ;;
	remap) remap=1 ;;
	inforom) warnings="WARNING: infoROM is corrupted at gpu $bus" ;;
	esac
	for column in $query; do
		case $column in
		list) cell="GPU $index: NVIDIA H100 80GB HBM3 (UUID: $id)" ;;
		index) cell=$index ;;
		*uuid) cell=$id ;;
		*bus_id) cell=0000$bus ;;
		name) cell='NVIDIA H100 80GB HBM3' ;;
		memory.total) cell=81559$mib ;;
		memory.used) cell=$((load * 800))$mib ;;
		utilization.gpu) cell=$load$percent ;;
		compute_cap) cell=9.0 ;;
		driver_version) cell=570.86.15 ;;
		mig.mode.current) cell=Disabled ;;
		ecc.*) cell=$ecc ;;
		remapped_rows.*) cell=$remap ;;
		esac
		line="$line, $cell"
	done
	rows="$rows${line#, }
"
done
set -- $chosen
[ $matched -gt 0 ] && [ $matched -ge $# ] || { echo 'No devices were found'; exit 6; }
case $format in *noheader*) ;; *) echo "$query" ;; esac
printf %s "$rows"
[ -z "$warnings" ] || { echo "$warnings"; exit 14; }
`

const amdSMI = `
read -r load 2>/dev/null <"$HOME/gpu-load" || load=0
chosen= last=
for word; do
	[ "$last" != -g ] || chosen=$word
	last=$word
done
rows= slot=-1 index=-1
while [ $((slot += 1)) -lt $count ]; do
	read -r fault 2>/dev/null <"$HOME/gpu-fault-$slot" || fault=
	[ "$fault" != gone ] || continue
	index=$((index + 1)) bus=0000:$((10 + slot)):00.0 errors=0
	case $chosen in '' | "$index" | "$bus") ;; *) continue ;; esac
	[ "$fault" != ecc ] || errors=2
	case "$* " in
	static*) row='"asic":{"market_name":"AMD Instinct MI300X"},"vram":{"size":{"value":196592,"unit":"MB"}},"bus":{"bdf":"'$bus'"}' ;;
	metric*' --ecc '*) row='"ecc":{"total_correctable_count":0,"total_uncorrectable_count":'$errors'}' ;;
	metric*) row='"usage":{"gfx_activity":{"value":'$load',"unit":"%"}},"mem_usage":{"used_vram":{"value":'$((load * 800))',"unit":"MB"}}' ;;
	*) echo "AMD-SMI Command '$1' is invalid."; exit 2 ;;
	esac
	rows="$rows${rows:+,}
{\"gpu\":$index,$row}"
done
[ -n "$rows" ] || { echo "Can not find a device: GPU '$chosen'"; exit 2; }
printf '{"gpu_data":[%s]}\n' "$rows"
`

func (s *Server) writeHome(config Config) error {
	if err := os.MkdirAll(filepath.Join(s.Home, "bin"), 0o755); err != nil {
		return err
	}
	return s.SetGPUs(config.GPUs, config.AMD)
}

// SetGPUs changes the pretend GPUs, for the next detection.
func (s *Server) SetGPUs(count int, amd bool) error {
	for _, name := range []string{"nvidia-smi", "amd-smi"} {
		if err := os.RemoveAll(filepath.Join(s.Home, "bin", name)); err != nil {
			return err
		}
	}
	if count == 0 {
		return nil
	}
	serial := sha256.Sum256([]byte(s.dir))
	settings := fmt.Sprintf("count=%d serial=%x", count, serial[:4])
	if amd {
		return s.Install("amd-smi", settings+amdSMI)
	}
	// The machine's own log must not be taken for that of the pretend GPUs.
	return errors.Join(s.Install("dmesg", `cat "$HOME/kernel-log"`), s.Install("nvidia-smi", settings+nvidiaSMI))
}

// BreakGPU gives a fault to the GPU in a slot, which is its index while all are sound.
func (s *Server) BreakGPU(slot int, fault GPUFault) error {
	return os.WriteFile(s.faultFile(slot), []byte(fault+"\n"), 0o644)
}

// MendGPU undoes BreakGPU.
func (s *Server) MendGPU(slot int) error {
	if err := os.Remove(s.faultFile(slot)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Server) faultFile(slot int) string {
	return filepath.Join(s.Home, "gpu-fault-"+strconv.Itoa(slot))
}

// LogXid adds NVIDIA's report of an error on the GPU in a slot to the host's pretend kernel log.
func (s *Server) LogXid(slot, code int) error {
	path := filepath.Join(s.Home, "kernel-log")
	log, _ := os.ReadFile(path) // missing until the first
	log = fmt.Appendf(log, "[%5d.000000] NVRM: Xid (PCI:0000:%d:00): %d, pid=1234, name=python3\n", len(log), 10+slot, code)
	return os.WriteFile(path, log, 0o644)
}

// SetGPULoad sets the utilisation that every pretend GPU reports. Each percent uses 800 MiB.
func (s *Server) SetGPULoad(percent int) error {
	return os.WriteFile(filepath.Join(s.Home, "gpu-load"), []byte(strconv.Itoa(percent)+"\n"), 0o644)
}

// Install puts a shell script on the host's PATH.
func (s *Server) Install(name, script string) error {
	return os.WriteFile(filepath.Join(s.Home, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755)
}

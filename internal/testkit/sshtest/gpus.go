package sshtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

const nvidiaSMI = `
read -r load 2>/dev/null <"$HOME/gpu-load" || load=0
case $1 in
-L) query=list ;;
--query-gpu=*) query=${1#*=} ;;
*) exit 0 ;;
esac
IFS=, n=0
while [ $n -lt $count ]; do
	id=GPU-$serial-0000-0000-0000-$((100000000000 + n)) line=
	for column in $query; do
		case $column in
		list) cell="GPU $n: NVIDIA H100 80GB HBM3 (UUID: $id)" ;;
		index) cell=$n ;;
		uuid) cell=$id ;;
		name) cell='NVIDIA H100 80GB HBM3' ;;
		memory.total) cell=81559 ;;
		memory.used) cell=$((load * 800)) ;;
		utilization.gpu) cell=$load ;;
		compute_cap) cell=9.0 ;;
		*) cell='[N/A]' ;;
		esac
		line="$line, $cell"
	done
	echo "${line#, }"
	n=$((n + 1))
done
`

const amdSMI = `
read -r load 2>/dev/null <"$HOME/gpu-load" || load=0
n=0 comma=
printf '{"gpu_data":['
while [ $n -lt $count ]; do
	printf '%s{"gpu":%d,' "$comma" $n
	if [ "$1" = static ]; then
		printf '"asic":{"market_name":"AMD Instinct MI300X"},"vram":{"size":{"value":196592,"unit":"MB"}},"bus":{"bdf":"0000:%02x:00.0"}}' $((n + 16))
	else
		printf '"usage":{"gfx_activity":{"value":%d,"unit":"%%"}},"mem_usage":{"used_vram":{"value":%d,"unit":"MB"}}}' $load $((load * 800))
	fi
	n=$((n + 1)) comma=,
done
echo ']}'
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
	return s.Install("nvidia-smi", settings+nvidiaSMI)
}

// SetGPULoad sets the utilisation that every pretend GPU reports. Each percent uses 800 MiB.
func (s *Server) SetGPULoad(percent int) error {
	return os.WriteFile(filepath.Join(s.Home, "gpu-load"), []byte(strconv.Itoa(percent)+"\n"), 0o644)
}

// Install puts a shell script on the host's PATH.
func (s *Server) Install(name, script string) error {
	return os.WriteFile(filepath.Join(s.Home, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755)
}

#!/bin/bash
# The kind of script that protect replaces, as input for: protect import old-script.sh

DECODE=/space/cmadaas/dpc/CMADAAS_DPC_DECODE/exec
FILES=/space/cmadaas/dpc/CMADAAS_DPC_FILE/exec

# protect_messages QUEUE SERVER... PATH SCRIPT
protect_messages() {
    local queue=$1 folder=${*: -2:1} script=${*: -1} messages server
    messages=$(curl -s --netrc "http://mq-split1:15672/api/queues/%2f/$queue" | jq .messages)
    if [ "$messages" -gt 10 ]; then
        for server in "${@:2:$#-3}"; do
            ssh "$server" "cd $folder && ./$script restart"
        done
        echo "$(date '+%F %T') $queue $messages" >> ~/protect_messages.log
        sleep 20
    fi
}

# 结构化资料
protect_messages "AGME_PQC_E.0001.0007.R001_001" "DPC14" "DPC15" "$DECODE" "E.0001.0007.R001.sh"
for code in A.0001.0041.R001 A.0001.0042.R001; do
    protect_messages "SURF_PQC_${code}_001" "DPC14" "DPC15" "$DECODE" "$code.sh"
done
#protect_messages "SURF_PQC_TEST_001" "DPC14" "DPC15" "$DECODE" "TEST.sh"

# 非结构化资料
protect_messages "RADA_FILE_J.0012.0001.R001_001" "DPC04,DPC05" "$FILES" "J.0012.0001.R001.sh" > /dev/null 2>&1
protect_messages "RADA_FILE_J.0012.0002.R001_001" "DPC04,DPC05" "$FILES" "J.0012.0002.R001.sh" > /dev/null 2>&1

# 半结构化资料
protect_messages "AGME_PQC_E.0021.0002.R001_001" "DPC06" "$DECODE" "E.0021.0002.R001.sh"
protect_messages "CAWN_PQC_G.0003.0001.R001_001" "DPC07" "$DECODE" "G.0003.0001.R001.sh"

# 省内资料
protect_messages "PROV_A.0090.0001.R001_001" "DPC18" "$DECODE" "A.0090.0001.R001.sh"

// Written by `passgate init`. It asks passgate before each edit; if passgate cannot tell, the edit goes ahead.
import { execFile } from "node:child_process"

const [program, ...words] = GUARD_COMMAND

export const Passgate = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (!["edit", "write", "apply_patch"].includes(tool)) return
    const tool_input = { file_path: args.filePath, command: args.patchText }
    const event = JSON.stringify({ hook_event_name: "BeforeTool", cwd: directory, tool_name: tool, tool_input })
    const answer = await new Promise((resolve) => {
      const guard = execFile(program, words, (error, stdout) => resolve(error ? "{}" : stdout))
      guard.stdin.on("error", () => {}).end(event)
    })
    const { decision, reason } = JSON.parse(answer)
    if (decision === "deny") throw new Error(reason)
  },
})

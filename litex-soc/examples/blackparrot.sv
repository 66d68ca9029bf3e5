// Two BlackParrot tiles behind two Wishbone masters, for blackparrot.toml.
//
// The processor's own ports are links of its on-chip networks, and its harts stay frozen until a
// host has configured them. This top turns the links into buses, and stands in for that host.

`include "bsg_noc_links.vh"

module blackparrot
  import bp_common_pkg::*, bp_common_aviary_pkg::*, bp_common_cfg_link_pkg::*;
  import bp_cce_pkg::*, bp_me_pkg::*;
 #(parameter bp_params_e bp_params_p = e_bp_dual_core_cfg
   `declare_bp_proc_params(bp_params_p)
   `declare_bp_me_if_widths(paddr_width_p, cce_block_width_p, lce_id_width_p, lce_assoc_p))
  (input clk_i, reset_i,
   output dram_cyc, dram_we, output [31:0] dram_adr, output [511:0] dram_dat_w,
   input dram_ack, input [511:0] dram_dat_r,
   output host_cyc, host_we, output [31:0] host_adr, output [7:0] host_sel, output [63:0] host_dat_w,
   input host_ack, input [63:0] host_dat_r);

  `declare_bp_me_if(paddr_width_p, cce_block_width_p, lce_id_width_p, lce_assoc_p)
  localparam [io_noc_did_width_p-1:0] CHIP_ID = 1, HOST_ID = '1;
  typedef logic [`bsg_ready_and_link_sif_width(io_noc_flit_width_p)-1:0] io_link_t;
  typedef logic [`bsg_ready_and_link_sif_width(mem_noc_flit_width_p)-1:0] dram_link_t;

  // Each pair of links is {east, west}, and the host is in the east.
  io_link_t [1:0] cmd_out, resp_out;
  io_link_t cmd_in, resp_in;
  dram_link_t dram_cmd_link, dram_resp_link;
  bp_processor #(.bp_params_p(bp_params_p)) processor (
    .core_clk_i(clk_i), .coh_clk_i(clk_i), .io_clk_i(clk_i), .mem_clk_i(clk_i),
    .core_reset_i(reset_i), .coh_reset_i(reset_i), .io_reset_i(reset_i), .mem_reset_i(reset_i),
    .my_did_i(CHIP_ID), .host_did_i(HOST_ID),
    .io_cmd_link_i({cmd_in, io_link_t'(0)}), .io_cmd_link_o(cmd_out),
    .io_resp_link_i({resp_in, io_link_t'(0)}), .io_resp_link_o(resp_out),
    .dram_cmd_link_o(dram_cmd_link), .dram_resp_link_i(dram_resp_link));

  // The second-level caches move whole lines.
  bp_cce_mem_msg_s dram_cmd, dram_resp;
  logic dram_valid, dram_ready;
  bp_me_cce_to_mem_link_client #(
    .bp_params_p(bp_params_p), .num_outstanding_req_p(mem_noc_max_credits_p),
    .flit_width_p(mem_noc_flit_width_p), .cord_width_p(mem_noc_cord_width_p),
    .cid_width_p(mem_noc_cid_width_p), .len_width_p(mem_noc_len_width_p)
  ) dram (
    .clk_i, .reset_i, .cmd_link_i(dram_cmd_link), .resp_link_o(dram_resp_link),
    .mem_cmd_o(dram_cmd), .mem_cmd_v_o(dram_valid), .mem_cmd_yumi_i(dram_ack),
    .mem_resp_i(dram_resp), .mem_resp_v_i(dram_ack), .mem_resp_ready_o(dram_ready));
  assign dram_cyc = dram_valid & dram_ready;
  assign dram_we = dram_cmd.header.msg_type == e_cce_mem_wb;
  assign {dram_adr, dram_dat_w} = {dram_cmd.header.addr[31:0], dram_cmd.data};
  assign dram_resp = '{header: dram_cmd.header, data: dram_dat_r};

  // Uncached accesses of up to 8 bytes, to the megabyte from 0x10_0000.
  bp_cce_mem_msg_s host_cmd, host_resp, setup;
  logic host_valid, host_ready, setup_valid, setup_ready, setup_answered;
  bp_me_cce_to_mem_link_bidir #(
    .bp_params_p(bp_params_p), .num_outstanding_req_p(io_noc_max_credits_p),
    .flit_width_p(io_noc_flit_width_p), .cord_width_p(io_noc_cord_width_p),
    .cid_width_p(io_noc_cid_width_p), .len_width_p(io_noc_len_width_p)
  ) host (
    .clk_i, .reset_i, .my_cord_i(HOST_ID), .my_cid_i('0), .dst_cord_i(CHIP_ID), .dst_cid_i('0),
    .cmd_link_i(cmd_out[1]), .cmd_link_o(cmd_in), .resp_link_i(resp_out[1]), .resp_link_o(resp_in),
    .mem_cmd_i(setup), .mem_cmd_v_i(setup_valid), .mem_cmd_ready_o(setup_ready),
    .mem_resp_o(), .mem_resp_v_o(setup_answered), .mem_resp_yumi_i(setup_answered),
    .mem_cmd_o(host_cmd), .mem_cmd_v_o(host_valid), .mem_cmd_yumi_i(host_ack),
    .mem_resp_i(host_resp), .mem_resp_v_i(host_ack), .mem_resp_ready_o(host_ready));
  assign host_cyc = host_valid & host_ready;
  assign host_we = host_cmd.header.msg_type == e_cce_mem_uc_wr;
  assign host_adr = host_cmd.header.addr[31:0];
  assign host_sel = ~(8'hff << (1 << host_cmd.header.size)) << host_adr[2:0];
  assign host_dat_w = host_cmd.data[63:0] << 8 * host_adr[2:0];
  always_comb begin
    host_resp = '{header: host_cmd.header, data: cce_block_width_p'(host_dat_r)};
    host_resp.header.size = e_mem_size_8;
  end

  // One write at a time: each tile's coherence is switched on, and then each hart is released.
  logic [7:0] step;
  logic waiting;
  wire releases = step >= num_core_p;
  assign setup_valid = setup_ready & ~waiting & ~reset_i & step < 2 * num_core_p;
  always_comb begin
    setup = '0;
    setup.header.msg_type = e_cce_mem_uc_wr;
    setup.header.size = e_mem_size_8;
    setup.header.addr = (step % num_core_p) << 24 | cfg_dev_base_addr_gp
        | (releases ? bp_cfg_reg_freeze_gp : bp_cfg_reg_cce_mode_gp);
    setup.data = releases ? 0 : e_cce_mode_normal;
  end
  always_ff @(posedge clk_i)
    if (reset_i) {step, waiting} <= '0;
    else if (setup_valid) waiting <= 1;
    else if (setup_answered) {step, waiting} <= {step + 8'd1, 1'b0};
endmodule

// The package has no assembled microcode for its programmable coherence engine, so its
// fixed-function engine takes that one's place.
module bp_cce
  import bp_common_pkg::*, bp_common_aviary_pkg::*, bp_common_cfg_link_pkg::*;
  import bp_cce_pkg::*, bp_me_pkg::*;
 #(parameter bp_params_e bp_params_p = e_bp_inv_cfg
   `declare_bp_proc_params(bp_params_p)
   `declare_bp_lce_cce_if_widths(cce_id_width_p, lce_id_width_p, paddr_width_p, lce_assoc_p, dword_width_p, cce_block_width_p)
   `declare_bp_me_if_widths(paddr_width_p, cce_block_width_p, lce_id_width_p, lce_assoc_p))
  (input clk_i, reset_i, lce_req_v_i, lce_resp_v_i, lce_cmd_ready_i, mem_resp_v_i, mem_cmd_ready_i,
   output lce_req_yumi_o, lce_resp_yumi_o, lce_cmd_v_o, mem_resp_yumi_o, mem_cmd_v_o,
   input [`bp_cfg_bus_width(vaddr_width_p, core_id_width_p, cce_id_width_p, lce_id_width_p, cce_pc_width_p, cce_instr_width_p)-1:0] cfg_bus_i,
   output [cce_instr_width_p-1:0] cfg_cce_ucode_data_o,
   input [lce_cce_req_width_lp-1:0] lce_req_i, input [lce_cce_resp_width_lp-1:0] lce_resp_i,
   output [lce_cmd_width_lp-1:0] lce_cmd_o,
   input [cce_mem_msg_width_lp-1:0] mem_resp_i, output [cce_mem_msg_width_lp-1:0] mem_cmd_o);
  // `bp_cce_fsm` holds valid high until a command is taken, but the tile takes a command in every
  // cycle in which valid is high. So valid is gated with ready.
  logic lce_cmd_offered, mem_cmd_offered;
  bp_cce_fsm #(.bp_params_p(bp_params_p)) engine (
    .lce_cmd_v_o(lce_cmd_offered), .mem_cmd_v_o(mem_cmd_offered), .*);
  assign lce_cmd_v_o = lce_cmd_offered & lce_cmd_ready_i;
  assign mem_cmd_v_o = mem_cmd_offered & mem_cmd_ready_i;
endmodule

// No memory gates its clock, but Verilator still needs this module, which SYNTHESIS leaves out.
module bsg_clkgate_optional (input clk_i, en_i, bypass_i, output gated_clock_o);
  assign gated_clock_o = clk_i;
endmodule
